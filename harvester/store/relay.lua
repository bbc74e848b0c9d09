-- Moves batches of events from a site's outbox into the stream. KEYS[1] is the outbox for `trim`, else the stream.
local TOTALS, RELAYED = 'harvester:totals', 'harvester:relayed'
local OVERHEAD = 200 -- bytes that Redis needs for an entry beside its values, about

local function weight(site, sitemap, packed)
  return #site + #sitemap + #packed + OVERHEAD
end

-- The arguments are five to a batch, oldest first. One at or below the site's last sequence number has been here.
-- `first` numbers all events ever published, from which a group's lag and its losses follow.
function ops.publish(site, default_bound, ...)
  local batches, last = {...}, tonumber(call('HGET', RELAYED, site)) or 0
  for i = 1, #batches, 5 do
    local sequence, change, sitemap, events, packed = unpack(batches, i, i + 4)
    if tonumber(sequence) > last then
      local first = call('HINCRBY', TOTALS, 'events', events) - events
      local name = string.sub(redis.sha1hex(site), 1, 16) .. '-' .. sequence
      call('XADD', KEYS[1], '*', 'batch', name, 'site', site, 'op', change, 'sitemap', sitemap,
        'count', events, 'first', string.format('%.0f', first), 'entries', packed)
      call('HSET', RELAYED, site, sequence)
      call('HINCRBY', 'harvester:counters', 'changes ' .. change, events)
      call('HINCRBY', TOTALS, 'stream_bytes', weight(site, sitemap, packed))
    end
  end

  local bytes, bound = unpack(call('HMGET', TOTALS, 'stream_bytes', 'stream_bound'))
  bytes, bound = tonumber(bytes) or 0, tonumber(bound or default_bound)
  for _ = 1, 200 do -- no more at once: the caller is told if there is more to drop
    local oldest = bytes > bound and call('XRANGE', KEYS[1], '-', '+', 'COUNT', 1)[1]
    if not oldest then break end
    call('XTRIM', KEYS[1], 'MAXLEN', call('XLEN', KEYS[1]) - 1)
    oldest = as_table(oldest[2])
    bytes = call('HINCRBY', TOTALS, 'stream_bytes', -weight(oldest.site, oldest.sitemap, oldest.entries))
  end
  return bytes > bound and call('XLEN', KEYS[1]) > 0
end

-- Forgets the batches up to `sequence`, which the stream has.
function ops.trim(sequence)
  call('XTRIM', KEYS[1], 'MINID', sequence .. '-1')
  if call('XLEN', KEYS[1]) == 0 then call('DEL', KEYS[1]) end
end

return ops[ARGV[1]](unpack(ARGV, 2))
