-- For scripts that work on a site's run. A site has one run at a time, whose state is one JSON object:
--   id, kind                  a sweep, a visit, or a 'removal', which holds the site for `harvester remove`
--   leases                    for each task that is handed out: {holder, expires, write}
--   waiting                   how many more tasks are in WAITING, a sorted set by due time
--   window                    how many tasks may be leased at a time
--   held_until                until then, a few waiting tasks are kept for the worker that has the connection open
--   deaths                    for each task, how many of its leases have expired in a worker's hands
-- claim.py's `RunState` describes the rest.
--
-- Every operation takes the named arguments `site`, `run`, `lease` (milliseconds) and `stamp` (the time as RQ writes
-- it). A worker adds its `token`, and its `task` and the number of the `write` if it has a lease. Every operation
-- gives what `reply` does.
-- @include update.lua
-- @site RUN TASKS WAITING META FILES ROBOTS VISITS RUNS VISITED OUTBOX
local given, run, update, answer
local entries_gained -- by the site's batches

local function begin_call()
  given, run = named_arguments(), call('HGET', RUN, 'state')
  run = run and cjson.decode(run)
  update, answer, entries_gained = {site = given.site, run = given.run, stamp = given.stamp}, {}, 0
end

-- A lease's holder is a worker's token, or one of these. A parked task waits for its host. It keeps its place in the
-- window, or the site's next task would only find the same host busy.
local QUEUED, PARKED = 'queued', 'parked'
local SETTLE = 'settle' -- the task that follows when no other is left
local CHECKS_TASK = 'checks' -- it makes a round of page checks, whose tasks' names begin with its own
local EXTRA_PARSES = 3 -- tasks that may parse while the window's others download
local FEW_TASKS = 4 -- so many are read sooner over one open connection than over a new second one
local HELD_FOR = 1000 -- milliseconds, after which the connection has proved too slow for that

local function is_this_run()
  return run and run.id == given.run
end

-- Every write that a worker makes gets past this first. Its writes are numbered, because a failover can undo one. The
-- next is then refused, and the task is done again. So is a write that follows a read from the old primary.
-- Gives the lease, and whether this write is a repeat of one whose reply was lost.
local function check_lease()
  local lease = is_this_run() and run.leases[given.task]
  if not lease or lease.holder ~= given.token or given.write > lease.write + 1 then error('LEASELOST') end
  local is_repeat = given.write <= lease.write
  lease.write = math.max(lease.write, given.write)
  return lease, is_repeat
end

-- The task that the caller holds. A call whose reply was lost is made again, and may have been given one.
local function own_task()
  for task, lease in pairs(is_this_run() and run.leases or {}) do
    if lease.holder == given.token then return task end
  end
end

local function lease_to_caller(task)
  run.leases[task] = {holder = given.token, expires = now + given.lease, write = given.write}
  return task
end

-- Makes a job for a task. Given the `number` of its last job, it makes one only if that is no longer in the queue.
local function offer(task, number)
  if not number then run.jobs = run.jobs + 1 end
  run.leases[task] = {holder = QUEUED, expires = now + given.lease, number = number or run.jobs}
  update.jobs = update.jobs or {}
  table.insert(update.jobs, {task = task, number = number or run.jobs, is_repeat = number ~= nil})
end

local function take_back_expired_leases()
  for task, lease in pairs(run.leases) do
    if lease.expires <= now then
      if lease.holder ~= QUEUED and lease.holder ~= PARKED then run.deaths[task] = (run.deaths[task] or 0) + 1 end
      -- Settling comes again by itself, once nothing else is left.
      if task == SETTLE and lease.holder ~= QUEUED then run.leases[task] = nil else offer(task, lease.number) end
    end
  end
end

-- Gives how many tasks are leased, how many more the window has room for, and when the first lease expires.
local function survey_leases()
  local leased, parsing, first_expiry = 0, 0, now + given.lease
  for _, lease in pairs(run.leases) do
    leased, first_expiry = leased + 1, math.min(first_expiry, lease.expires)
    if lease.is_parsing then parsing = parsing + 1 end
  end
  return leased, run.window - leased + math.min(parsing, EXTRA_PARSES), first_expiry
end

-- Hands out the due tasks that the window has room for. If the caller `takes` one, it gets the first, which this
-- gives. Others become jobs.
local function advance(takes)
  take_back_expired_leases()
  local leased, room, wake_at = survey_leases()
  local taken
  local first = room > 0 and run.waiting > 0 and call('ZRANGE', WAITING, 0, room - 1, 'WITHSCORES') or {}
  for i = 1, #first, 2 do
    local task, due = first[i], tonumber(first[i + 1])
    local is_held = (taken or leased > 0 and not takes) and run.waiting <= FEW_TASKS and run.held_until > now
    if is_held then due = math.max(due, run.held_until) end
    if due > now then wake_at = math.min(wake_at, due); break end
    call('ZREM', WAITING, task)
    run.waiting, leased = run.waiting - 1, leased + 1
    if takes and not taken then
      taken, run.held_until = lease_to_caller(task), now + HELD_FOR
    else
      offer(task)
    end
  end
  if leased + run.waiting == 0 then
    leased = 1
    if given.token then taken = lease_to_caller(SETTLE) else offer(SETTLE) end
  end
  update.wake, update.left = wake_at - now, leased + run.waiting
  return taken
end

-- `tasks` is a list of {key, json, counts}, where `counts` says whether it counts towards --max-sitemaps.
-- A pass takes each key once.
local function add_tasks(tasks)
  if #tasks == 0 then return end
  local place = call('HLEN', TASKS)
  run.sitemaps = run.sitemaps or call('ZCARD', VISITS) -- a visit counts the files that it does not read too
  for _, task in ipairs(tasks) do
    local counts = task.counts and not (run.kind == 'visit' and call('ZSCORE', VISITS, task.key))
    if counts and run.sitemaps >= run.max_sitemaps then
      if given.task ~= SETTLE then run.unread = run.unread + 1 - call('HEXISTS', TASKS, task.key) end
    elseif not run.leases[task.key] and call('HSETNX', TASKS, task.key, task.json) == 1 then
      place, run.waiting = place + 1, run.waiting + 1
      if counts then run.sitemaps = run.sitemaps + 1 end
      -- Scores are due times. Using the insertion index makes new tasks due now, in FIFO order.
      call('ZADD', WAITING, place, task.key)
    end
  end
end

-- What a worker needs to do a task, in the order that claim.py's `Claim` reads it. A worker that has just done another
-- task of the run has the robots.txt already.
local function claim(task, state)
  local meta = call('HMGET', META, 'home', 'sources', 'schedule', 'sweep', 'doubted', 'plan')
  local is_first = not given.task
  local origin = string.match(task, '^https?://[^/]+') or given.site
  return {
    task, state, now, meta,
    run.kind ~= 'visit' and call('HGET', RUN, 'plan'),
    not run.is_lone and call('HGET', TASKS, task),
    call('HGET', FILES, task),
    is_first and {origin, call('HGET', ROBOTS, origin)},
  }
end

-- Saves the run and applies the update. Gives `answer` as JSON, and the claim of the task that the caller was given.
-- The caller is left with the `update` if the queue is on another server, or if events must be relayed first.
local function reply(task)
  local state
  if is_this_run() then
    state = cjson.encode(run)
    call('HSET', RUN, 'state', state)
  end
  if update.wake or update.ending or update.slots then
    if QUEUE and not (update.ending and answer.has_events) then
      answer.applied = apply(update, true)
    else
      answer.update = cjson.encode(update)
      -- Should the caller die now, whoever next sees to the run finds its ending here.
      if update.ending and update.ending.urls then call('HSET', META, 'ending', answer.update) end
    end
  end
  return {cjson.encode(answer), task and claim(task, state) or false}
end

-- Jobs of the run then find nothing to claim, and its leases are void.
local function end_run()
  call('UNLINK', RUN, TASKS, WAITING)
  run = nil
end

-- When the next file is due for a visit, or else the sweep.
local function next_visit(sweep_due)
  return math.min(sweep_due, tonumber(call('ZRANGE', VISITS, 0, 0, 'WITHSCORES')[2]) or sweep_due)
end

-- Ends the run with a summary. `ending` has what update.lua's `conclude` takes, and:
--   summary           for the site's history
--   sweep, sweep_due  if the site's scheduled runs are to be visits: what they need to know, and until when
--   checks_now        whether to make a round of page checks due
--   is_scheduled      whether the run's end decides when the next is due
local function close(ending)
  -- RUNS is the history of the site's sweeps, and VISITED that of its visits. VISITS has each file's due time.
  local history = run.kind == 'visit' and VISITED or RUNS
  if call('LPUSH', history, run.id .. ' ' .. whole(now) .. ' ' .. ARGV[ending.summary]) > 10 then call('RPOP', history) end
  if ending.sweep_due then
    call('HSET', META, 'sweep', ARGV[ending.sweep], 'sweep_due', whole(ending.sweep_due))
    if ending.checks_now then call('ZADD', VISITS, now, CHECKS_TASK) end
    if ending.is_scheduled then ending.due = next_visit(ending.sweep_due) end
  else
    call('HDEL', META, 'sweep_due')
    call('UNLINK', VISITS)
  end
  end_run()
  ending.at, update.ending = now, ending
end

