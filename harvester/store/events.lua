-- For scripts that change a site's set, or write to the stream.
local STREAM, TOTALS, RELAYED = 'harvester:changes', 'harvester:totals', 'harvester:relayed'

local function weight(site, sitemap, packed)
  return #site + #sitemap + #packed + 200 -- what Redis needs for an entry beside its values, about
end

-- Drops some of the batches that are past the stream's bound. Gives whether there are more.
local function drop_oldest()
  local bytes, bound = unpack(call('HMGET', TOTALS, 'stream_bytes', 'stream_bound'))
  for _ = 1, 500 do
    local oldest = (bytes or 0) - (bound or 2 ^ 30) > 0 and call('XRANGE', STREAM, '-', '+', 'COUNT', 1)[1]
    if not oldest then return false end
    call('XTRIM', STREAM, 'MAXLEN', call('XLEN', STREAM) - 1)
    oldest = as_table(oldest[2])
    bytes = call('HINCRBY', TOTALS, 'stream_bytes', -weight(oldest.site, oldest.sitemap, oldest.entries))
  end
  return true
end

-- Puts a batch in the stream, unless it has been there. `first` numbers all events ever published, from which a
-- group's lag and its losses follow.
local function publish(site, sequence, change, sitemap, events, packed)
  if tonumber(sequence) <= (tonumber(call('HGET', RELAYED, site)) or 0) then return end
  local first = call('HINCRBY', TOTALS, 'events', events) - events
  local name = string.sub(redis.sha1hex(site), 1, 16) .. '-' .. sequence
  call('XADD', STREAM, '*', 'batch', name, 'site', site, 'op', change, 'sitemap', sitemap,
    'count', events, 'first', string.format('%.0f', first), 'entries', packed)
  call('HSET', RELAYED, site, sequence)
  call('HINCRBY', 'harvester:counters', 'changes ' .. change, events)
  call('HINCRBY', TOTALS, 'stream_bytes', weight(site, sitemap, packed))
  drop_oldest()
end

-- Puts a batch of events in the outbox of the site whose prefix is P. `skip` has a 1 for each entry that makes none.
-- Given the site's name, which says that the stream is on this server, it relays a whole batch at once if none is ahead.
-- The sequence number is the time in microseconds, so it keeps rising even if the site is removed and added again,
-- or the server loses its last writes.
local function announce(P, change, sitemap, packed, events, skip, site)
  local last = tonumber(call('HGET', P .. 'meta', 'sequence')) or 0
  local sequence = string.format('%.0f', math.max(clock[1] * 1000000 + clock[2], last + 1))
  call('HSET', P .. 'meta', 'sequence', sequence)
  if site and skip == '' and call('EXISTS', P .. 'outbox') == 0 then
    return publish(site, sequence, change, sitemap, events, packed)
  end
  call('XADD', P .. 'outbox', sequence .. '-0', 'op', change, 'sitemap', sitemap, 'count', events, 'skip', skip,
    'entries', packed)
end

-- Takes a JSON list of URLs out of that site's set and, given their entries, announces those that were in it.
local function withdraw(P, urls, sitemap, packed)
  urls = cjson.decode(urls)
  local skip = call('SMISMEMBER', P .. 'urls', unpack(urls))
  local removed = call('SREM', P .. 'urls', unpack(urls))
  if removed > 0 and packed then
    for i = 1, #skip do skip[i] = 1 - skip[i] end
    announce(P, 'removed', sitemap, packed, removed, removed < #urls and table.concat(skip) or '')
  end
  return removed
end

