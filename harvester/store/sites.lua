-- Reads several of a site's keys at one instant. KEYS[1] is the site's prefix.
local P = KEYS[1]

function ops.holdings()
  return {
    call('HMGET', P .. 'meta', 'settled', 'sources', 'doubted'), call('HVALS', P .. 'fresh'),
    call('HKEYS', P .. 'batches'), call('HKEYS', P .. 'robots'), call('SCARD', P .. 'urls'),
  }
end

function ops.progress()
  local left = call('ZCARD', P .. 'waiting') + call('ZCARD', P .. 'leased')
  return {call('SCARD', P .. 'urls'), math.max(0, call('HLEN', P .. 'tasks') - left), left}
end

-- A page of the hash KEYS[1]. As a script it can share a worker's one connection.
function ops.scan(cursor)
  return call('HSCAN', KEYS[1], cursor, 'COUNT', 1000)
end

return ops[ARGV[1]](unpack(ARGV, 2))
