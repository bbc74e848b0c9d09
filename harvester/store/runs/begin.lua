-- Begins runs, and keeps them going. None of these operations needs a lease. run.lua says what they all take and give.
-- @include ../servers/merged.lua
-- @include run.lua
-- @site URLS
local MOST_VISITED = 1000 -- due files that one visit begins with

local function new_run(kind, caps)
  run = {
    id = given.run, kind = kind, began = now, size = call('SCARD', URLS), pass = 1,
    window = caps.window, max_sitemaps = caps.max_sitemaps, max_urls = caps.max_urls,
    leases = {}, deaths = {}, waiting = 0, jobs = 0, held_until = 0, unread = 0, added = 0, changed = 0, removed = 0,
  }
  update.is_new = true
end

-- Begins a visit to the files that are due, and gives the caller the first.
local function begin_visit(caps, sweep_due)
  local due = call('ZRANGEBYSCORE', VISITS, '-inf', now, 'LIMIT', 0, MOST_VISITED)
  if #due == 0 then -- as when this server's clock is behind the queue's
    update.ending = {due = next_visit(sweep_due), wait = 1000}
    return
  end
  new_run('visit', caps)
  if #due == 1 then -- most visits, which then need no list of tasks
    run.is_lone, update.wake, update.left = true, given.lease, 1
    return lease_to_caller(due[1])
  end
  for place, file in ipairs(due) do
    call('HSET', TASKS, file, '') -- its record says the rest
    call('ZADD', WAITING, place, file)
  end
  run.waiting = #due
  return advance(true)
end

-- The site's next run is then a sweep, from which its files get their times anew.
local function forget_visits()
  call('HDEL', META, 'signature', 'version', 'plan', 'caps', 'schedule', 'sweep_due')
  call('UNLINK', VISITS)
end

-- For a call that is made again, as its reply was lost. With --store, its update was lost too.
local function repeat_beginning()
  ops.join()
  return own_task()
end

-- For a `start` job. Begins a visit, if the options of the last sweep still have this `version` and no sweep is due.
-- Otherwise it answers `needs_plan`, and the caller goes on to `open`.
function ops.start()
  if is_this_run() then return repeat_beginning() end
  local version, caps, sweep_due = unpack(call('HMGET', META, 'version', 'caps', 'sweep_due'))
  if not run and version == given.version and now < (tonumber(sweep_due) or 0) then
    return begin_visit(cjson.decode(caps), tonumber(sweep_due))
  end
  answer.needs_plan = true
end

-- Begins a sweep with a `plan`, its `caps` and its first `tasks`, in place of the run `replacing`. If the site has
-- another run, it answers `busy` with that run's state. A command gives its name as `owner`. A scheduled run gives the
-- `signature` and `version` of the site's options; if the site has visits, it gives the `schedule` too, and may be one.
function ops.open()
  if is_this_run() then return repeat_beginning() end
  local plan = ARGV[given.plan]
  if run and run.id ~= given.replacing then
    answer.busy = {id = run.id, kind = run.kind, owners = run.owners, signature = run.signature}
    answer.busy.has_same_plan = run.kind == 'sweep' and call('HGET', RUN, 'plan') == plan
    return
  end
  if given.is_urgent then even_if_full() end
  call('HSETNX', META, 'entries', 0) -- a full server refuses the run here
  local is_replacing = run ~= nil -- then it must be a sweep, to judge what the other run has stored
  end_run()

  local signature, visit_plan, sweep_due = unpack(call('HMGET', META, 'signature', 'plan', 'sweep_due'))
  if given.signature and given.signature ~= signature then
    forget_visits()
  elseif visit_plan and visit_plan ~= plan then
    -- A command's run with another plan, such as one start sitemap, does not stand for the site's sweep.
    call('HDEL', META, 'signature', 'version')
  end
  if given.schedule then
    call('HSET', META, 'signature', given.signature, 'version', given.version, 'plan', plan,
      'caps', cjson.encode(given.caps), 'schedule', ARGV[given.schedule])
    if not is_replacing and given.signature == signature and now < (tonumber(sweep_due) or 0) then
      return begin_visit(given.caps, tonumber(sweep_due))
    end
  end

  call('HDEL', META, 'sweep_due') -- until this sweep has ended
  call('HSET', RUN, 'plan', plan)
  new_run('sweep', given.caps)
  run.sitemaps, run.signature, run.owners = 0, given.signature, given.owner
  update.registers = not given.signature
  add_tasks(given.tasks)
  return advance(given.token ~= nil)
end

-- Takes the site for `harvester remove`, in place of any run, whose id it answers as `stopped`. Behind another such
-- command it answers `busy`. Its run expires with its lease, so no worker carries it on.
function ops.seize()
  if is_this_run() then return end
  if run and run.kind == 'removal' then
    answer.busy = {id = run.id, kind = run.kind}
    return
  end
  answer.stopped = run and run.id or nil
  end_run()
  forget_visits()
  new_run('removal', {window = 0, max_sitemaps = 0, max_urls = 0})
  lease_to_caller(SETTLE)
  call('HSET', RUN, 'plan', '')
  call('PEXPIRE', RUN, given.lease)
end

-- For a `read` job. Gives the caller the task `wanted`, unless that is no longer waiting for a job.
function ops.take_task()
  local lease = is_this_run() and run.leases[given.wanted]
  if lease and lease.holder == QUEUED then lease_to_caller(given.wanted) end
  return own_task()
end

-- Offers the tasks that are due or were lost. If the run is over, it concludes it.
function ops.advance()
  if is_this_run() and run.kind == 'removal' then
    update.wake, update.left = 200, 1
  elseif is_this_run() then
    advance(false)
  else
    local saved = cjson.decode(call('HGET', META, 'ending') or '{}')
    local retry = given.is_scheduled and {due = 0, wait = given.lease / 4} or {} -- it never began, or was stopped
    update.ending = saved.run == given.run and saved.ending or retry
    answer.has_events = call('EXISTS', OUTBOX) == 1
  end
end

-- For a caller that will wait for the run, whatever became of those who began it. A command gives its name as `owner`.
function ops.join()
  if not is_this_run() then return end
  if given.owner and run.owners and not string.find(run.owners, given.owner, 1, true) then
    run.owners = run.owners .. ' ' .. given.owner
  end
  for _, lease in pairs(run.leases) do
    if lease.holder == QUEUED then lease.expires = now end -- so that `advance` sees whether its job is in the queue
  end
  -- With --store, the update that began the run may never have been carried over.
  update.is_new, update.registers = true, run.kind == 'sweep' and not run.signature
  ops.advance()
end

-- Makes the parked task `wanted` due now, as its turn for a slot has come.
function ops.wake()
  local lease = is_this_run() and run.leases[given.wanted]
  if lease and lease.holder == PARKED then
    lease.expires = now
    advance(false)
  end
end

-- Ends the run with no summary. What it has stored is left for the next sweep to judge.
function ops.stop()
  if is_this_run() then end_run() end
end

return for_each_call(function()
  begin_call()
  if ARGV[1] ~= 'start' and ARGV[1] ~= 'open' then even_if_full() end
  return reply(ops[ARGV[1]]())
end)
