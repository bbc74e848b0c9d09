-- For scripts that write to the stream.
-- @include places.lua
-- @fleet RELAYED COUNTERS LABELS
local LARGEST_USUAL_CAP = 2 ^ 30 -- bytes
local DROPPED_AT_ONCE = 500 -- entries

local function weight(site, sitemap, packed, labels)
  return #site + #sitemap + #packed + #(labels or '') + 200 -- what Redis needs for an entry beside its values, about
end

-- The bytes that the stream may hold, given --max-stream-bytes and the server's maxmemory, where those are set.
local function cap(chosen, maxmemory)
  return tonumber(chosen) or math.min(LARGEST_USUAL_CAP, (tonumber(maxmemory) or math.huge) / 4)
end

-- Drops the oldest entries while the stream is over its cap, or while they lie before the event `keep_from`.
-- Gives whether there are more to drop. A replay cannot make up for a removal, so an unread one moves to MISSED.
local function drop_oldest(keep_from)
  local totals = call('HMGET', TOTALS, 'stream_bytes', 'stream_offset', 'stream_bound', 'maxmemory')
  local bytes, bytes_ever, most = tonumber(totals[1]) or 0, totals[2], cap(totals[3], totals[4])
  local first_unread, has_more = nil, true
  for _ = 1, DROPPED_AT_ONCE do
    local oldest = call('XRANGE', CHANGES, '-', '+', 'COUNT', 1)[1]
    local fields = oldest and as_table(oldest[2])
    -- Other programs may trim the stream, so the oldest entry's offset is a better measure than our own count.
    if not oldest then bytes = 0 elseif fields.offset and bytes_ever then bytes = bytes_ever - fields.offset end
    has_more = oldest and (bytes > most or first_event(oldest) < keep_from)
    if not has_more then break end
    if fields.op == 'removed' then
      first_unread = first_unread or first_event(oldest_unread())
      if first_event(oldest) >= first_unread then call('XADD', MISSED, oldest[1], unpack(oldest[2])) end
    end
    call('XTRIM', CHANGES, 'MAXLEN', call('XLEN', CHANGES) - 1)
    bytes = bytes - weight(fields.site or '', fields.sitemap or '', fields.entries or '', fields.labels)
  end
  call('HSET', TOTALS, 'stream_bytes', whole(bytes))
  return has_more
end

-- Puts a batch in the stream, unless it has been there. `first` counts all events before it, from which a group's lag
-- and its losses follow, and `offset` counts their bytes.
local function publish(site, sequence, change, sitemap, events, packed)
  if tonumber(sequence) <= (tonumber(call('HGET', RELAYED, site)) or 0) then return end
  local labels = call('HGET', LABELS, site)
  local bytes = weight(site, sitemap, packed, labels)
  local totals = call('HMGET', TOTALS, 'events', 'stream_offset', 'stream_bytes', 'stream_bound', 'maxmemory')
  local first, offset, held = totals[1] or '0', totals[2] or '0', (totals[3] or 0) + bytes
  call('XADD', CHANGES, '*', 'batch', string.sub(redis.sha1hex(site), 1, 16) .. '-' .. sequence, 'site', site,
    'op', change, 'sitemap', sitemap, 'count', events, 'first', first, 'offset', offset, 'entries', packed,
    unpack(labels and {'labels', labels} or {}))
  call('HSET', RELAYED, site, sequence)
  call('HINCRBY', COUNTERS, 'changes ' .. change, events)
  call('HSET', TOTALS, 'events', whole(first + events), 'stream_offset', whole(offset + bytes), 'stream_bytes', whole(held))
  if held > cap(totals[4], totals[5]) then drop_oldest(0) end
end
