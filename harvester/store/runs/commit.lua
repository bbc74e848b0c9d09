-- What a worker does with its task. Each operation needs the task's lease. run.lua says what they all take and give.
-- @include ../servers/merged.lua
-- @include ../sites/batches.lua

-- Stores a batch, which has its `packed` entries, its `urls` and its `sitemap` as events show it. If all the URLs are
-- new to the site, it adds and announces them, and the batch is in LEFT until its file is committed.
-- If only some are new, or the site has no room for them, it adds none, and gives false. It then answers with the
-- `room` that is left, and with `known`, which has a 1 for each URL that the site has. The caller sends the new apart.
local function keep(batch)
  store(batch)
  local urls, size = split_urls(batch), call('SCARD', URLS)
  local known = size > 0 and call('SMISMEMBER', URLS, unpack(urls)) or {0}
  if math.min(unpack(known)) == 1 then return true end
  local room = math.max(0, run.max_urls - size)
  if math.max(unpack(known)) == 1 or #urls > room then
    for i = 1, #urls do known[i] = known[i] == 1 and '1' or '0' end -- Lua is slow to print numbers
    answer.known, answer.room = table.concat(known), room
    return false
  end
  call('SADD', URLS, unpack(urls))
  put_in_left(batch)
  announce({op = 'added', sitemap = batch.sitemap, count = #urls, packed = batch.packed, urls = urls})
  answer.added = #urls
  return true
end

local function keep_robots()
  for origin, copy in pairs(given.robots) do call('HSET', ROBOTS, origin, ARGV[copy]) end
  run.robots_asker = nil
end

-- Takes a `batch`.
function ops.keep()
  keep(given.batch)
end

-- Takes `tasks`, and answers whether the run now `has_waiting` ones.
function ops.add_tasks(_, is_repeat)
  if not is_repeat then add_tasks(given.tasks) end -- or those beyond --max-sitemaps would be counted twice
  answer.has_waiting = run.waiting > 0
end

-- Answers `is_granted` if this task may fetch a robots.txt: that is, unless another is doing so.
function ops.claim_robots()
  answer.is_granted = not (run.robots_asker and run.robots_asker ~= given.task and run.leases[run.robots_asker])
  if answer.is_granted then run.robots_asker = given.task end
end

-- Takes `robots`, a copy for each origin.
ops.keep_robots = keep_robots

-- Counts one page request against a UTC day's `budget`, and answers whether it `is_granted`.
function ops.spend()
  local today = math.floor(now / 86400000)
  local day, spent = unpack(call('HMGET', META, 'checks_day', 'checks_spent'))
  spent = tonumber(day) == today and tonumber(spent) or 0
  answer.is_granted = spent < given.budget
  if answer.is_granted then call('HSET', META, 'checks_day', today, 'checks_spent', spent + 1) end
end

function ops.renew(lease)
  lease.expires = now + given.lease
  if run.kind == 'removal' then call('PEXPIRE', RUN, given.lease) end
end

-- Lets another download start while this task parses a big file.
function ops.downloaded(lease)
  lease.is_parsing, run.held_until, update.slots = true, 0, given.slots
  advance(false)
end

-- Gives the task back for `wait` milliseconds. Takes its `json`, if it has changed, and whether it `is_parked`.
function ops.defer()
  local task, due = given.task, now + given.wait
  run.leases[task], run.is_lone, run.held_until, update.slots = nil, nil, 0, given.slots
  if given.json then call('HSET', TASKS, task, given.json) end
  if given.is_parked then
    run.leases[task] = {holder = PARKED, expires = due}
  elseif task ~= SETTLE then
    call('ZADD', WAITING, due, task)
    run.waiting = run.waiting + 1
  end
  given.token = nil -- so that the caller is given no task
  advance(false)
end

-- Ends the task. It may take:
--   batch       a small file's one batch. If `keep` refuses that, nothing else is done
--   snapshot    the file's new record, as `swap_snapshot` takes it
--   visit_at    the time of the file's next visit, or 0 if it is to have none
--   home        where the site lives, and `robots`, as robots.txt showed
--   flags       for the task that settles the run
--   tasks       those that the file leads to. With `next_pass`, they begin the sweep's pass of that number
--   swept       for a sweep that goes on to check pages: what it has come to so far
--   ending      for a visit that is over with this task, as `close` takes it
--   slots       those of its request, as an update has them, with the `origin` for which they can be taken again
--   takes_next  whether the caller goes on with the next task
function ops.commit()
  if given.batch and not keep(given.batch) then return end
  local task, slots = given.task, given.slots
  if given.snapshot then swap_snapshot(task, given.snapshot) end
  if given.visit_at == 0 then
    call('ZREM', VISITS, task)
  elseif given.visit_at then
    call('ZADD', VISITS, given.visit_at, task)
  end
  if given.home then call('HSET', META, 'home', ARGV[given.home]) end
  if given.robots then keep_robots() end
  if given.swept then call('HSET', RUN, 'swept', ARGV[given.swept]) end

  local taken
  if given.ending then
    close(given.ending)
  else
    run.leases[task], run.deaths[task] = nil, nil
    -- TASKS is left with the files that the run has read.
    if string.sub(task, 1, #CHECKS_TASK) == CHECKS_TASK then
      call('HDEL', TASKS, task)
    elseif run.kind == 'visit' and task ~= SETTLE then
      call('HSETNX', TASKS, task, '')
    end
    run.is_lone = nil
    for _, flag in ipairs(given.flags or {}) do run[flag] = true end
    if given.next_pass then
      call('UNLINK', TASKS)
      run.pass, run.sitemaps, run.unread, run.has_moves = given.next_pass, 0, 0, nil
    end
    add_tasks(given.tasks or {})
    taken = advance(given.takes_next)
  end

  if slots and slots.enter and taken and string.sub(taken, 1, #slots.origin + 1) == slots.origin .. '/' then
    slots.enter.waiter = given.site .. ' ' .. given.run .. ' ' .. taken
  elseif slots then
    slots.enter = nil
  end
  update.slots = slots
  return taken
end

return for_each_call(function()
  begin_call()
  -- If a commit's reply was lost, its repeat finds the caller with the next task.
  local held_task = own_task()
  if ARGV[1] == 'commit' and held_task and held_task ~= given.task then return reply(held_task) end

  -- Redis checks maxmemory only at a script's first write. Only a batch has to wait for room.
  if not given.batch then even_if_full() end
  local lease, is_repeat = check_lease()
  local next_task = ops[ARGV[1]](lease, is_repeat)
  save_entry_count()
  return reply(next_task)
end)
