-- For scripts that put a run's jobs in the RQ queue. The jobs' own keys cannot be declared, as their ids are not known.
-- @fleet QUEUE ALL_QUEUES ACTIVE BACKLOG TOTALS PRIORITIES

-- A stock worker reads one queue, so a priority is a place in it, by start-time fair queuing: a job's rank is that of
-- its priority's last job plus the priority's cost, or else that of the queue's head. So none starves.
local COSTS = {high = 1, normal = 4, low = 16}

local function rank_at(place)
  return tonumber(call('HGET', 'rq:job:' .. call('LINDEX', QUEUE, place), 'rank')) or 0
end

-- Gives the queue's length.
local function push(id, site)
  if call('EXISTS', PRIORITIES) == 0 then return call('RPUSH', QUEUE, id) end
  local priority, length = call('HGET', PRIORITIES, site) or 'normal', call('LLEN', QUEUE)
  if length == 0 then call('HDEL', TOTALS, 'rank high', 'rank normal', 'rank low') end
  local rank = length > 0 and math.max(rank_at(0), call('HGET', TOTALS, 'rank ' .. priority) or 0) or 0
  call('HSET', TOTALS, 'rank ' .. priority, whole(rank + (COSTS[priority] or COSTS.normal)))
  call('HSET', 'rq:job:' .. id, 'rank', whole(rank))
  if length == 0 or rank_at(-1) <= rank then return call('RPUSH', QUEUE, id) end
  local low, high = 0, length - 1
  while low < high do
    local middle = math.floor((low + high) / 2)
    if rank_at(middle) > rank then high = middle else low = middle + 1 end
  end
  return call('LINSERT', QUEUE, 'BEFORE', call('LINDEX', QUEUE, low), id)
end

-- Writes jobs as RQ would. `state` is what a ledger says after any change: the run is next to be reconciled in `wake`
-- milliseconds, has `left` tasks to go, and `offers` a list of {task, job number, whether it was offered before}.
local function enqueue(site, run, stamp, state)
  local member = run .. ' ' .. site
  local left = tonumber(call('HGET', BACKLOG, member))
  call('ZADD', ACTIVE, 'XX', 'LT', now + state.wake, member)
  if left ~= state.left and (left or call('ZSCORE', ACTIVE, member)) then
    call('HINCRBY', TOTALS, 'backlog', whole(state.left - (left or 0)))
    call('HSET', BACKLOG, member, state.left)
  end
  for _, offer in ipairs(state.offers) do
    local task, number, again = unpack(offer)
    local id, name, args = run .. '-' .. number, 'workers.jobs.read', {site, run, task}
    if task == 'robots' then name, args[3] = 'workers.jobs.discover', nil end
    if task == 'finish' then name, args[3] = 'workers.jobs.finish', nil end
    if not (again and call('LPOS', QUEUE, id)) then
      -- RQ logs the description, so it names the site: a sitemap's address may hold a secret.
      call('HSET', 'rq:job:' .. id, 'data', cjson.encode({name, cjson.null, args, {}}), 'origin', 'harvester',
        'status', 'queued', 'description', name .. '(' .. site .. ')', 'created_at', stamp,
        'enqueued_at', stamp, 'timeout', '-1', 'result_ttl', '0', 'failure_ttl', '3600')
      if push(id, site) == 1 then call('SADD', ALL_QUEUES, QUEUE) end
    end
  end
end

