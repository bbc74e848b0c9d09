-- The stream of events.
-- @include publish.lua
-- @include holders.lua

function ops.holders(site, origins)
  return cjson.encode(holders(site, cjson.decode(origins)))
end

-- For a site whose outbox is on another server. The last arguments are five to a batch, oldest first, as `publish`
-- takes them. Gives 'published'. Or it does nothing, and gives 'behind' if the stream lacks the site's `previous`
-- batch, or 'outdated' if the `witness` no longer stands.
function ops.publish(site, previous, witness, ...)
  if previous ~= '0' and tonumber(call('HGET', RELAYED, site) or 0) < tonumber(previous) then return 'behind' end
  if not holders_stand(site, witness) then return 'outdated' end
  local batches = {...}
  for i = 1, #batches, 5 do publish(site, unpack(batches, i, i + 4)) end
  for_replicas()
  return 'published'
end

-- Gives 1 to one caller in so many milliseconds.
function ops.take_turn(milliseconds)
  if now < tonumber(call('HGET', TOTALS, 'upkeep') or 0) then return 0 end
  even_if_full()
  call('HSET', TOTALS, 'upkeep', whole(now + milliseconds))
  return 1
end

-- With --store, a removed site's last sequence number is needed for as long as its events are kept there.
function ops.forget_removed(site)
  if not call('ZSCORE', SITES, site) then call('HDEL', RELAYED, site) end
end

-- These two give whether more must be dropped.
function ops.bound(bytes)
  even_if_full()
  call('HSET', TOTALS, 'stream_bound', bytes)
  return drop_oldest(0)
end

-- Notes the server's maxmemory, which is 0 if it has none. If memory `is_short`, events go once every group has them.
function ops.fit(maxmemory, is_short)
  even_if_full()
  if maxmemory == '0' then call('HDEL', TOTALS, 'maxmemory') else call('HSET', TOTALS, 'maxmemory', maxmemory) end
  trim_missed()
  local keep_from = 0
  if is_short == '1' and next(groups()) then keep_from = first_event(oldest_unread()) end
  return drop_oldest(keep_from)
end

return ops[ARGV[1]](unpack(ARGV, 2))
