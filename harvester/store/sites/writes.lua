-- Everything that changes a site's set, snapshots or events. Each operation needs a lease on one of the site's tasks.
-- @include ../runs/lease.lua
-- @include ../events/places.lua
-- @include ../events/publish.lua
-- @site URLS META FILES BATCHES FRESH ROBOTS RUNS OUTBOX VISITS VISITED TOLD LOOSE EXPIRED

-- A batch of events is numbered with the time in microseconds, so the numbers keep rising even if the site is removed
-- and added again, or the server loses its last writes.
local function next_sequence()
  local sequence = whole(math.max(clock[1] * 1000000 + clock[2], (call('HGET', META, 'sequence') or 0) + 1))
  call('HSET', META, 'sequence', sequence)
  return sequence
end

-- `skip` has a 1 for each entry that makes no event, or is empty.
local function put(box, change, sitemap, packed, events, skip)
  call('XADD', box, next_sequence() .. '-0', 'op', change, 'sitemap', sitemap, 'count', events, 'skip', skip,
    'entries', packed)
end

-- Each URL ends with a zero byte, which Lua reads faster than JSON.
local function split(urls, entries)
  urls = {struct.unpack(string.rep('s', entries), urls)}
  urls[#urls] = nil -- where the reading stopped
  return urls
end

-- While a run reads ---------------------------------------------------------------------------------------------------

-- Stores a batch, adds its URLs and announces the new ones, all at once. Gives {'kept', whether the outbox holds
-- events, how many were new, `known`}; or, if the site has no room for them, stores nothing and gives {'full', the room
-- left, `known`}. That has a 1 for each URL that the site already had; it may be empty if all were new.
-- A visit gives the entries' lastmods too, which are kept for the next sweep to compare with.
function ops.keep(digest, ref, sitemap, packed, entries, urls, lastmods)
  urls = split(urls, entries)
  local size = call('SCARD', URLS)
  local known, new = size > 0 and call('SMISMEMBER', URLS, unpack(urls)) or {}, urls
  if math.max(0, unpack(known)) == 1 then
    new = {}
    for i = 1, #urls do
      if known[i] == 0 then new[#new + 1] = urls[i] end
      known[i] = known[i] == 0 and '0' or '1' -- Lua is slow to print numbers
    end
  end
  local room = math.max(0, number('max_urls') - size)
  if #new > room then
    call('HSET', RUN, 'full', 1)
    return {'full', room, size > 0 and table.concat(known) or string.rep('0', #urls)}
  end
  local is_unheld = call('HSETNX', BATCHES, digest, packed) == 1
  call('HSETNX', FRESH, digest, ref)
  if lastmods then
    if is_unheld then
      call('HSET', LOOSE, digest, task)
    elseif call('HGET', LOOSE, digest) ~= task then
      call('HDEL', LOOSE, digest)
    end
    for i, lastmod in ipairs(#new > 0 and split(lastmods, entries) or {}) do
      if known[i] ~= '1' then call('HSET', TOLD, urls[i], lastmod) end
    end
  end
  local skip = #new < #urls and table.concat(known) or ''
  if #new > 0 then
    call('SADD', URLS, unpack(new))
    call('HINCRBY', RUN, 'added', #new)
    if CHANGES and #new == #urls and call('EXISTS', OUTBOX) == 0 then -- the stream is here, and nothing is ahead
      publish(site, next_sequence(), 'added', sitemap, #new, packed)
      return {'kept', 0, #new, ''}
    end
    put(OUTBOX, 'added', sitemap, packed, #new, skip)
  end
  return {'kept', call('EXISTS', OUTBOX), #new, skip}
end

-- For a visit: announces the entries as changed, but for those of which this or a later lastmod has been announced.
function ops.redate(sitemap, packed, entries, urls, lastmods)
  urls, lastmods = split(urls, entries), split(lastmods, entries)
  local skip, changed = call('HMGET', TOLD, unpack(urls)), 0
  for i, lastmod in ipairs(lastmods) do
    skip[i] = lastmod > (skip[i] or '') and 0 or 1
    if skip[i] == 0 then changed = changed + 1; call('HSET', TOLD, urls[i], lastmod) end
  end
  if changed == 0 then return end
  call('HINCRBY', RUN, 'changed', changed)
  put(OUTBOX, 'changed', sitemap, packed, changed, changed < #urls and table.concat(skip) or '')
end

-- Gives 1 if this task may fetch a robots.txt, or 0 if another has claimed that and is still leased or parked.
function ops.claim_robots()
  local asker = call('HGET', RUN, 'robots asker')
  if asker and asker ~= task and call('ZSCORE', LEASED, asker) then return 0 end
  call('HSET', RUN, 'robots asker', task)
  return 1
end

-- Takes origins and their copies in turn.
function ops.keep_robots(...)
  if ... then call('HSET', ROBOTS, ...) end
  call('HDEL', RUN, 'robots asker')
end

-- When it finishes ----------------------------------------------------------------------------------------------------

-- Takes sitemaps and their records in turn.
function ops.rewrite_records(...)
  call('HSET', FILES, ...)
end

-- Stores a batch of URLs whose removal waits. They are in the set already.
function ops.keep_waiting(digest, packed)
  call('HSETNX', BATCHES, digest, packed)
end

-- Takes URLs out of the set and, given their entries, announces those that were in it. So it is safe to repeat.
-- `expired` is an item for that list, if some of the URLs have only left a feed.
function ops.withdraw(entries, urls, sitemap, packed, expired)
  urls = split(urls, entries)
  local skip = call('SMISMEMBER', URLS, unpack(urls))
  local removed = call('SREM', URLS, unpack(urls))
  call('HDEL', TOLD, unpack(urls))
  call('HINCRBY', RUN, 'removed', removed)
  if removed > 0 and packed then
    for i = 1, #skip do skip[i] = 1 - skip[i] end
    put(OUTBOX, 'removed', sitemap, packed, removed, removed < #urls and table.concat(skip) or '')
    if expired then call('RPUSH', EXPIRED, expired) end
  end
end

-- Sets the `place`-th batch of `changed` events aside for `close`. The first clears away an earlier attempt's.
function ops.stage(place, source, sitemap, packed, events)
  if place == '1' then call('UNLINK', STAGED) elseif number('staged') >= tonumber(place) then return end
  call('HSET', RUN, 'staged', place)
  if call('HEXISTS', RUN, 'changed ' .. source) == 1 then return end -- an earlier release has announced it
  put(STAGED, 'changed', sitemap, packed, events, '')
end

-- Gives the fields of `RunTotals`.
function ops.totals()
  local fields = call('HMGET', RUN, 'size', 'unread', 'added', 'changed', 'removed', 'needs_sweep', 'asked_again')
  for i = 1, #fields do fields[i] = tonumber(fields[i]) or 0 end
  return {now - number('began'), call('SCARD', URLS), call('HLEN', TASKS), call('HLEN', TOLD), unpack(fields)}
end

-- Ends the run, and gives {the time, whether the outbox holds events}. With `settled`, the new snapshot and the staged
-- events that describe it take effect together. Without, the site stays as it stands, for the next sweep to settle.
-- Until `sweep_due`, unless that is 0, the site's scheduled runs are visits.
function ops.close(summary, last_sweep, sweep_due, settled, staged, sources, unconfirmed, batches, files, robots)
  if staged == '1' and call('EXISTS', STAGED) == 1 then
    if call('XLEN', OUTBOX) > 0 then error('the outbox was not relayed') end
    call('RENAME', STAGED, OUTBOX)
  end
  if settled then
    call('HSET', META, 'settled', settled, 'sources', sources, 'doubted', unconfirmed)
    call('UNLINK', FRESH, TOLD, LOOSE)
    delete_fields(BATCHES, cjson.decode(batches))
    delete_fields(FILES, cjson.decode(files))
    delete_fields(ROBOTS, cjson.decode(robots))
    for _, file in ipairs(sweep_due ~= '0' and cjson.decode(files) or {}) do call('ZREM', VISITS, file) end
  end
  if sweep_due ~= '0' then
    call('HSET', META, 'sweep', last_sweep, 'sweep_due', sweep_due)
  else
    call('HDEL', META, 'sweep_due')
    call('UNLINK', VISITS)
  end
  local history = number('visit') == 1 and VISITED or RUNS
  call('LPUSH', history, run .. ' ' .. whole(now) .. ' ' .. summary)
  call('LTRIM', history, 0, 9)
  end_run()
  return {now, call('EXISTS', OUTBOX)}
end

-- For a removal -------------------------------------------------------------------------------------------------------

-- Announces the removal of pages that had expired, and so are not in the set.
function ops.withdraw_expired(entries, sitemap, packed)
  put(OUTBOX, 'removed', sitemap, packed, entries, '')
end

-- Forgets the pages that expired from a JSON list of feeds.
function ops.forget_expired(feeds)
  local is_forgotten = {}
  for _, feed in ipairs(cjson.decode(feeds)) do is_forgotten[feed] = true end
  for _ = 1, call('LLEN', EXPIRED) do
    local item = call('LPOP', EXPIRED)
    if not is_forgotten[string.match(item, '%S*')] then call('RPUSH', EXPIRED, item) end
  end
end

function ops.drop_records()
  call('UNLINK', FILES)
end

-- Drops some sitemaps and their batches. Gives the size of the set.
function ops.drop_sitemaps(settled, sources, files, batches)
  call('HSET', META, 'settled', settled, 'sources', sources)
  delete_fields(FILES, cjson.decode(files))
  delete_fields(FRESH, cjson.decode(batches))
  delete_fields(BATCHES, cjson.decode(batches))
  return call('SCARD', URLS)
end

-- UNLINK frees memory in the background. The outbox goes when it has been relayed.
function ops.drop_site()
  call('UNLINK', URLS, META, FILES, BATCHES, FRESH, ROBOTS, RUNS, VISITS, VISITED, TOLD, LOOSE, EXPIRED)
  for_replicas()
end

check_lease()
if op ~= 'keep' then even_if_full() end
-- A finish numbers its writes. If a failover has lost one, the rest are refused, and the finish is done again.
local step = tonumber(ARGV[6])
if step > 0 then
  if step > number('step ' .. token) + 1 then error('LEASELOST') end
  call('HSET', RUN, 'step ' .. token, step)
end
return ops[op](unpack(ARGV, 7))
