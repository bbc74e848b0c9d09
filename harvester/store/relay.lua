-- Moves batches of events from a site's outbox into the stream. KEYS[1] is the outbox for `next`, else the stream.

-- The last arguments are five to a batch, oldest first.
function ops.publish(site, store, ...)
  if store == '' then even_if_full() end -- on one server this only moves the events, and `remove` must get through
  local batches = {...}
  for i = 1, #batches, 5 do publish(site, unpack(batches, i, i + 4)) end
end

function ops.bound(bytes)
  even_if_full()
  call('HSET', TOTALS, 'stream_bound', bytes)
  return drop_oldest()
end

-- Forgets the batches up to `relayed`, which the stream has, and gives the oldest of the others.
function ops.next(relayed)
  if relayed then call('XTRIM', KEYS[1], 'MINID', relayed .. '-1') end
  local entries = call('XRANGE', KEYS[1], '-', '+', 'COUNT', 16)
  if relayed and #entries == 0 then call('DEL', KEYS[1]) end
  return entries
end

return ops[ARGV[1]](unpack(ARGV, 2))
