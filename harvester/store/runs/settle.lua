-- Judges a site's batches, and ends its run. Each operation needs the lease of the task `settle`, which is handed out
-- only when there is no other. A task that checks pages also does `steps`. run.lua says what they all take and give.
-- @include ../sites/batches.lua
-- @include ../sites/holdings.lua
-- @include ../sites/pages.lua
-- @site EXPIRED DATES

-- Does one step. Each leaves the batches saying exactly what consumers have been told, so the settling can stop after
-- any of them. A step has some of:
--   file     with `record`, `came` and `went`: change a file's record
--   judged   a batch that is no longer unjudged
--   put      a batch for LEFT
--   drop     a batch to take out of LEFT
--   unlist   {urls, entries} to take out of the set
--   pages    updates for `update_pages`
--   checks   for each outcome, how many checks to add to the run's counts
--   dates    {file, value}: what has been seen of a file's dates
--   scan_at  when the site's pages may next be searched for due ones
--   events   what all that means for consumers
--   expired  an item for the site's list of pages that have only left a feed
local function do_step(step)
  if step.file then swap_snapshot(step.file, step) end
  if step.judged then call('HDEL', UNJUDGED, step.judged.field) end
  if step.put then
    if step.put.packed then store(step.put) end
    put_in_left(step.put)
  end
  if step.drop and call('HDEL', LEFT, step.drop.field) == 1 then free(step.drop) end
  if step.unlist then call('SREM', URLS, unpack(split_urls(step.unlist))) end
  if step.pages then update_pages(step.pages) end
  for outcome, checks in pairs(step.checks or {}) do
    run.checks = run.checks or {}
    run.checks[outcome] = (run.checks[outcome] or 0) + checks
  end
  if step.dates then call('HSET', DATES, step.dates.file, ARGV[step.dates.value]) end
  if step.scan_at then call('HSET', META, 'scan_at', whole(step.scan_at)) end
  if step.events then announce(step.events) end
  if step.expired then call('RPUSH', EXPIRED, ARGV[step.expired]) end
end

-- Takes `steps`. A call is made again if its reply is lost, but these must be done only once.
function ops.steps(_, is_repeat)
  for _, step in ipairs(is_repeat and {} or given.steps) do do_step(step) end
end

-- Takes `only_visited`. The holdings follow the rest of the reply.
function ops.holdings()
  return holdings(given.only_visited)
end

-- Takes the site's `sources`, and the `files` that they no longer lead to. After a sweep's last pass it also takes
-- the `digests` and the `origins` of robots.txt files that nothing refers to; the `reused` digests and the number of
-- `entries` that are left; and whether a mass removal is `doubted`.
local function tidy(what)
  call('HSET', META, 'sources', ARGV[what.sources])
  delete_fields(FILES, what.files)
  delete_fields(DATES, what.files)
  for _, file in ipairs(what.files) do call('ZREM', VISITS, file) end
  if not what.digests then return end
  delete_fields(BATCHES, what.digests)
  delete_fields(ROBOTS, what.origins)
  call('DEL', REUSED)
  for _, digest in ipairs(what.reused) do call('SADD', REUSED, digest) end
  call('HSET', META, 'entries', what.entries, 'doubted', what.doubted and 1 or 0)
end

function ops.tidy()
  tidy(given.tidy)
end

-- Takes an `ending`. A sweep gives what to `tidy`. A visit that has changed the site's state or problems gives the
-- site's `condition`, which stands until the next sweep.
function ops.close()
  if given.tidy then tidy(given.tidy) end
  if given.condition then
    call('HSET', META, 'condition', ARGV[given.condition])
  elseif given.ending.state then
    call('HDEL', META, 'condition')
  end
  close(given.ending)
  answer.has_events = call('EXISTS', OUTBOX) == 1
end

-- For `harvester remove`: forgets the pages that expired from some `feeds`.
function ops.forget_expired()
  local is_forgotten = {}
  for _, feed in ipairs(given.feeds) do is_forgotten[feed] = true end
  for _ = 1, call('LLEN', EXPIRED) do
    local item = call('LPOP', EXPIRED)
    if not is_forgotten[string.match(item, '%S*')] then call('RPUSH', EXPIRED, item) end
  end
end

-- For `harvester remove`. UNLINK frees the memory in the background. The outbox goes once it has been relayed.
function ops.drop_site()
  call('UNLINK', URLS, META, FILES, BATCHES, REUSED, LEFT, UNJUDGED, EXPIRED, ROBOTS, VISITS, RUNS, VISITED)
  call('UNLINK', HISTORY, REBUILDS)
  call('UNLINK', DATES, PAGES, CHECKS, QUEUED_PAGES)
  for_replicas()
end

begin_call()
even_if_full()
local lease, is_repeat = check_lease()
local found = ops[ARGV[1]](lease, is_repeat)
save_entry_count()
local replied = reply()
table.insert(replied, found)
return replied
