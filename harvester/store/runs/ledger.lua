-- One site's run: which tasks wait, which are leased, and to whom.
-- After those of lease.lua, the arguments are a lease's milliseconds, the time as RQ writes it, and the operation's own.
-- @include lease.lua
-- @include enqueue.lua
-- @site URLS META FILES VISITS BATCHES FRESH LOOSE
local lease, stamp = unpack(ARGV, 6, 7)

-- A leased task's holder is a worker's token, or one of these. A parked task waits for its host, and keeps its place
-- in the window, or the site's next task would only find the same host busy.
local QUEUED, PARKED = 'queued', 'parked'
local EXTRA_PARSES = 3 -- tasks that may parse while the window's others download
local MOST_REPEATS = 2 -- times that a run may go back to a task that it has done
local MOST_VISITED = 1000 -- due files that one visit begins with

local function release(key, ...)
  call('ZREM', LEASED, key)
  call('HDEL', RUN, 'holder ' .. key, 'job ' .. key, 'parsing ' .. key, ...)
end

-- Takes back what has expired and fills the window. Gives {'enqueued'}; or, if the queue is on another server,
-- {'offers', what `enqueue` needs as JSON}. A caller that `can_finish` needs no job for that, and gets a last word,
-- 'finish', if it is to.
local function advance(offer_again, can_finish)
  local offers, wake = {}, now + lease
  local function offer(key, job)
    if not job then jobs = (jobs or 0) + 1 end
    call('ZADD', LEASED, now + lease, key)
    call('HSET', RUN, 'holder ' .. key, QUEUED, 'job ' .. key, job or jobs, 'jobs', jobs)
    table.insert(offers, {key, job or jobs, job and true or false})
  end

  local leases, waiting = call('ZRANGE', LEASED, '0', '-1', 'WITHSCORES'), call('ZCARD', WAITING)
  local leased, parsing = #leases / 2, 0
  for i = 1, #leases, 2 do
    local key, expiry = leases[i], tonumber(leases[i + 1])
    if expiry > now then wake = math.min(wake, expiry) end
    if expiry <= now or offer_again or waiting > 0 then
      local held_by, job, is_parsing = unpack(call('HMGET', RUN, 'holder ' .. key, 'job ' .. key, 'parsing ' .. key))
      if held_by == QUEUED then
        if expiry <= now or offer_again then offer(key, job) end -- the job may have been lost on its way
      elseif expiry <= now then
        if held_by ~= PARKED then call('HINCRBY', RUN, 'deaths ' .. key, 1) end
        release(key)
        if key == 'finish' then leased = leased - 1 else offer(key) end -- it comes again once nothing else is left
      elseif is_parsing then
        parsing = parsing + 1
      end
    end
  end

  local room, last_word = window - leased + math.min(parsing, EXTRA_PARSES), nil
  local first = room > 0 and waiting > 0 and call('ZRANGE', WAITING, '0', room - 1, 'WITHSCORES') or {}
  for i = 1, #first, 2 do
    if tonumber(first[i + 1]) > now then wake = math.min(wake, first[i + 1]); break end
    call('ZREM', WAITING, first[i])
    offer(first[i])
  end
  if window == '0' then -- a removal, whose one task is in its command's hands
    wake = now + 200
  elseif leased + waiting == 0 then
    offer('finish')
    if can_finish then offers, last_word = {}, 'finish' end
  end

  local state = {wake = wake - now, left = waiting + leased, offers = offers}
  if not QUEUE then return {'offers', cjson.encode(state), last_word} end
  enqueue(site, run, stamp, state)
  return {'enqueued', last_word}
end

-- `tasks` is a JSON list of [key, task, whether it counts towards the site's limit]. A run takes each key once.
local function add(tasks)
  if tasks == '[]' then return end
  local sitemaps, most = unpack(call('HMGET', RUN, 'sitemaps', 'max_sitemaps'))
  local place, unread = call('HLEN', TASKS), 0
  sitemaps = tonumber(sitemaps) or 0
  for _, new in ipairs(cjson.decode(tasks)) do
    local key, json, counts = unpack(new)
    if counts and sitemaps >= tonumber(most) then
      unread = unread + 1 - call('HEXISTS', TASKS, key)
    elseif call('HSETNX', TASKS, key, json) == 1 then
      place, sitemaps = place + 1, sitemaps + (counts and 1 or 0)
      call('ZADD', WAITING, place, key) -- long past, as a time: due at once, and in order
    end
  end
  call('HSET', RUN, 'sitemaps', sitemaps)
  if unread > 0 and task ~= 'finish' then call('HINCRBY', RUN, 'unread', unread) end
end

-- The number of tasks left but the caller's, which is the same if its call is repeated.
local function others()
  return call('ZCARD', WAITING) + call('ZCARD', LEASED) - 1
end

-- The site's next run is then a sweep, from which its files get their times anew.
local function forget_visits()
  call('HDEL', META, 'schedule', 'paced', 'sweep_due')
  call('UNLINK', VISITS)
end

-- Whether a scheduled run can be a visit: the last sweep was settled, under this plan and schedule, and none is due.
-- A command's run with another plan, such as one start sitemap, does not stand for the site's sweep.
local function can_visit(plan, schedule)
  local paced, sweep_due, known = unpack(call('HMGET', META, 'paced', 'sweep_due', 'schedule'))
  if schedule == '' then
    if paced and paced ~= redis.sha1hex(known .. plan) then call('HDEL', META, 'paced') end
    return false
  end
  if paced == redis.sha1hex(schedule .. plan) then return now < (tonumber(sweep_due) or 0) end
  forget_visits()
  call('HSET', META, 'schedule', schedule, 'paced', redis.sha1hex(schedule .. plan))
end

-- These need no lease ------------------------------------------------------------------------------------------------
local unleased = {}

-- Begins the run, in place of the run `replaced`. Gives what `advance` does, or {'busy', the other run's id, its plan,
-- its owners, whether it is a visit}. `schedule` is '' unless the run is scheduled. A full server refuses it.
function unleased.open(plan, owner, replaced, schedule, per_host, max_sitemaps, max_urls, first_task)
  if id and id ~= run and id ~= replaced then
    return {'busy', unpack(call('HMGET', RUN, 'id', 'plan', 'owner', 'visit'))}
  end
  if id ~= run then
    call('HSETNX', META, 'sequence', 0)
    end_run()
    window, jobs = per_host, 0
    call('HSET', RUN, 'id', run, 'plan', plan, 'owner', owner, 'began', now, 'size', call('SCARD', URLS),
      'window', per_host, 'max_sitemaps', max_sitemaps, 'max_urls', max_urls)
    if can_visit(plan, schedule) then
      call('HSET', RUN, 'visit', 1, 'sitemaps', call('ZCARD', VISITS))
      for place, key in ipairs(call('ZRANGEBYSCORE', VISITS, '-inf', now, 'LIMIT', 0, MOST_VISITED)) do
        call('HSET', TASKS, key, '') -- its record says the rest
        call('ZADD', WAITING, place, key)
      end
    else
      call('HDEL', META, 'sweep_due') -- until this sweep has settled
      add(first_task)
    end
  end
  return advance(true)
end

-- Begins a removal: a run with no window, in place of any other. It expires with its lease, so no worker carries it on.
-- Gives {'seized', the id of the run that was stopped or ''}, or {'busy'} behind another removal.
function unleased.seize(plan)
  if id ~= run then
    if window == '0' then return {'busy'} end
    end_run()
    forget_visits()
    call('HSET', RUN, 'id', run, 'plan', plan, 'owner', '', 'holder ' .. task, token, 'window', 0, 'stopped', id or '')
    call('PEXPIRE', RUN, lease)
  end
  return {'seized', call('HGET', RUN, 'stopped')}
end

-- These give what `advance` does, or {'over'}.
function unleased.advance()
  return id == run and advance() or {'over'}
end

-- A parked task's turn at its host has come.
function unleased.wake()
  if id ~= run or holder ~= PARKED then return {'over'} end
  call('ZADD', LEASED, now, task)
  return advance()
end

function unleased.join(owner)
  if id ~= run then return {'over'} end
  local owners = call('HGET', RUN, 'owner')
  if owners ~= '' and not string.find(owners, owner, 1, true) then call('HSET', RUN, 'owner', owners .. ' ' .. owner) end
  return advance(true)
end

function unleased.stop()
  if id == run then end_run() end
end

-- Gives the token the task's lease, and gives what the task needs to know.
function unleased.claim()
  if holder == QUEUED then holder = token end
  check_lease()
  call('HSET', RUN, 'holder ' .. task, token)
  call('ZADD', LEASED, now + lease, task)
  return {
    call('HMGET', RUN, 'plan', 'deaths ' .. task, 'full', 'size', 'added', 'visit'), call('HGET', TASKS, task),
    call('HGET', FILES, task), call('HMGET', META, 'home', task == 'robots' and 'sources' or '', 'schedule', 'sweep'),
    now,
  }
end

-- These are refused unless the token still holds the task. Most give what `advance` does ------------------------------

function ops.renew()
  if window == '0' then return call('PEXPIRE', RUN, lease) end
  call('ZADD', LEASED, now + lease, task)
end

function ops.downloaded()
  call('HSET', RUN, 'parsing ' .. task, 1)
  return advance()
end

function ops.defer(json, wait, parked)
  release(task)
  if json ~= '' then call('HSET', TASKS, task, json) end
  if parked == '1' then
    call('ZADD', LEASED, now + wait, task)
    call('HSET', RUN, 'holder ' .. task, PARKED)
  elseif task ~= 'finish' then
    call('ZADD', WAITING, now + wait, task)
  end
  return advance()
end

-- Gives the number of other tasks left.
function ops.add(tasks)
  add(tasks)
  return others()
end

-- Takes a list as `add` does, of tasks that the run has done, and gives the same.
function ops.again(tasks)
  for _, old in ipairs(cjson.decode(tasks)) do
    local key, json = unpack(old)
    if not call('ZSCORE', WAITING, key) and call('HINCRBY', RUN, 'repeats ' .. key, 1) <= MOST_REPEATS then
      call('HSET', TASKS, key, json)
      call('ZADD', WAITING, 0, key)
    end
  end
  return others()
end

-- Ends the task: keeps its record, and adds the tasks that it leads to. `effects` is ledger.py's, as JSON.
function ops.commit(record, home, tasks, effects)
  release(task, 'deaths ' .. task)
  effects = cjson.decode(effects)
  if effects.due == 0 then
    call('ZREM', VISITS, task)
  elseif effects.due then
    call('ZADD', VISITS, effects.due, task)
  end
  for _, digest in ipairs(effects.superseded or {}) do
    if call('HGET', LOOSE, digest) == task then
      for _, key in ipairs({LOOSE, FRESH, BATCHES}) do call('HDEL', key, digest) end
    end
  end
  for name, value in pairs(effects.flags or {}) do call('HSET', RUN, name, value and 1 or 0) end
  if record ~= '' then call('HSET', FILES, task, record) end
  if home ~= '' then call('HSET', META, 'home', home) end
  add(tasks)
  return advance(false, true)
end

if op ~= 'open' and op ~= 'commit' then even_if_full() end -- a commit begins with a removal anyway
if ops[op] then check_lease() end
return (ops[op] or unleased[op])(unpack(ARGV, 8))
