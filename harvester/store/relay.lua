-- Moves batches of events from a site's outbox into the stream. KEYS[1] is the outbox for `next`, else the stream.
local TOTALS, RELAYED = 'harvester:totals', 'harvester:relayed'
local OVERHEAD = 200 -- bytes that Redis needs for an entry beside its values, about

local function weight(site, sitemap, packed)
  return #site + #sitemap + #packed + OVERHEAD
end

-- Drops some of the batches that are past the bound. Gives whether there are more.
local function drop_oldest(bound)
  local over = (tonumber(call('HGET', TOTALS, 'stream_bytes')) or 0) - bound
  for _ = 1, 500 do
    local oldest = over > 0 and call('XRANGE', KEYS[1], '-', '+', 'COUNT', 1)[1]
    if not oldest then return false end
    call('XTRIM', KEYS[1], 'MAXLEN', call('XLEN', KEYS[1]) - 1)
    oldest = as_table(oldest[2])
    over = call('HINCRBY', TOTALS, 'stream_bytes', -weight(oldest.site, oldest.sitemap, oldest.entries)) - bound
  end
  return true
end

-- The last arguments are five to a batch, oldest first. One at or below the site's last sequence number has been here.
-- `first` numbers all events ever published, from which a group's lag and its losses follow.
function ops.publish(site, default_bound, store, ...)
  if store == '' then even_if_full() end -- on one server this only moves the events, and `remove` must get through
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
  drop_oldest(call('HGET', TOTALS, 'stream_bound') or default_bound)
end

function ops.bound(bytes)
  even_if_full()
  call('HSET', TOTALS, 'stream_bound', bytes)
  return drop_oldest(bytes)
end

-- Forgets the batches up to `relayed`, which the stream has, and gives the oldest of the others.
function ops.next(relayed)
  if relayed then call('XTRIM', KEYS[1], 'MINID', relayed .. '-1') end
  local entries = call('XRANGE', KEYS[1], '-', '+', 'COUNT', 16)
  if relayed and #entries == 0 then call('DEL', KEYS[1]) end
  return entries
end

return ops[ARGV[1]](unpack(ARGV, 2))
