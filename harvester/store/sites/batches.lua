-- For scripts that change what a site holds.
--
-- A file's batch is in one of three states. Together, the first two say exactly what consumers have been told:
--   listed     it is in its file's snapshot, and judged
--   left       consumers hold its entries, but it is in no snapshot: it was replaced, its file is not committed yet,
--              or the judge made it. LEFT has its reference
--   unjudged   it is in its file's snapshot, and may hold lastmods that are news. UNJUDGED has its reference
-- Here a batch is {field, ref, digest, entries}: its name in those hashes, its reference as JSON, its name in BATCHES,
-- and its length. The field `entries` of META is the sum of all their lengths.
-- @include ../runs/run.lua
-- @include ../events/publish.lua
-- @include ../events/history.lua
-- @site URLS BATCHES REUSED LEFT UNJUDGED
local SINCE = 10 -- the place of `since` in a reference, which is an array of the fields of `BatchRef`

-- `events` is {op, sitemap, count, packed}, with either their items for the site's `history`, or the `urls` that are added.
local function announce(events)
  -- A batch of events is numbered with the time in microseconds, so the numbers keep rising even if the site is
  -- removed and added again, or the server loses its last writes.
  local previous = call('HGET', META, 'sequence')
  local sequence = whole(math.max(clock[1] * 1000000 + clock[2], (previous or 0) + 1))
  if previous or not events.urls then
    call('HSET', META, 'sequence', sequence)
  else
    run.is_first_sweep = true
    call('HSET', META, 'sequence', sequence, 'first_sweep', sequence)
  end
  if events.urls and not run.is_first_sweep then remember_added(sequence, events.urls) end
  for _, item in ipairs(events.history or {}) do remember(sequence, ARGV[item]) end
  run[events.op] = run[events.op] + events.count
  -- A removal always goes through the outbox, since the relay asks whether another site still holds the URL.
  if CHANGES and events.op ~= 'removed' and call('EXISTS', OUTBOX) == 0 then
    return publish(given.site, sequence, events.op, events.sitemap, events.count, ARGV[events.packed])
  end
  call('XADD', OUTBOX, sequence .. '-0', 'op', events.op, 'sitemap', events.sitemap, 'count', events.count,
    'entries', ARGV[events.packed])
  answer.has_events = true
end

-- Each URL ends with a zero byte, which Lua reads faster than JSON.
local function split_urls(batch)
  local urls = {struct.unpack(string.rep('s', batch.entries), ARGV[batch.urls])}
  urls[#urls] = nil -- where the reading stopped
  return urls
end

local function store(batch)
  if call('HSETNX', BATCHES, batch.digest, ARGV[batch.packed]) == 0 then call('SADD', REUSED, batch.digest) end
end

-- A batch that another file may hold too stays until a sweep's end, which looks at all of them.
local function free(batch)
  if call('SISMEMBER', REUSED, batch.digest) == 0 then call('HDEL', BATCHES, batch.digest) end
  entries_gained = entries_gained - batch.entries
end

local function put_in_left(batch)
  entries_gained = entries_gained + batch.entries * call('HSET', LEFT, batch.field, batch.ref)
end

-- Changes a file's record, given the batches that `came` into its snapshot and those that `went` from it.
local function swap_snapshot(file, change)
  call('HSET', FILES, file, ARGV[change.record])
  local unjudged_since -- a batch that goes before it was judged hands its `since` on to those that come
  for _, batch in ipairs(change.went) do
    local unjudged = call('HGET', UNJUDGED, batch.field)
    if unjudged then
      local since = cjson.decode(unjudged)[SINCE] or ''
      if since ~= '' and since <= (unjudged_since or since) then unjudged_since = since end
      call('HDEL', UNJUDGED, batch.field)
      free(batch)
    else
      call('HSET', LEFT, batch.field, batch.ref)
    end
  end
  for _, batch in ipairs(change.came) do
    if call('HDEL', LEFT, batch.field) == 0 then
      local ref = unjudged_since and cjson.decode(batch.ref)
      if ref and ref[SINCE] then ref[SINCE] = unjudged_since end
      call('HSET', UNJUDGED, batch.field, ref and cjson.encode(ref) or batch.ref)
      entries_gained = entries_gained + batch.entries
    end
  end
end

local function save_entry_count()
  if entries_gained ~= 0 then call('HINCRBY', META, 'entries', entries_gained) end
end

