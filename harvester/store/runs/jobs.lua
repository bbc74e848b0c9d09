-- For scripts that put jobs in the RQ queue.
-- @fleet QUEUE ALL_QUEUES TOTALS PRIORITIES

-- A stock worker reads one queue, so a priority is a place in it, by start-time fair queuing: a job's rank is that of
-- its priority's last job plus the priority's cost, or else that of the queue's head. So no priority starves.
local COSTS = {high = 1, normal = 4, low = 16}
local has_priorities

local function rank_at(place)
  return tonumber(call('HGET', 'rq:job:' .. call('LINDEX', QUEUE, place), 'rank')) or 0
end

-- Gives the queue's length.
local function push(id, site)
  if has_priorities == nil then has_priorities = call('EXISTS', PRIORITIES) == 1 end
  if not has_priorities then return call('RPUSH', QUEUE, id) end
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

-- Writes a job as RQ would, for the function workers.jobs.NAME. `args` begin with the site, and `stamp` is the time.
local function enqueue(id, name, args, stamp)
  local site, func = args[1], 'workers.jobs.' .. name
  -- RQ logs the description, so it names the site: a sitemap's address may hold a secret.
  call('HSET', 'rq:job:' .. id, 'data', cjson.encode({func, cjson.null, args, {}}), 'origin', 'harvester',
    'status', 'queued', 'description', func .. '(' .. site .. ')', 'created_at', stamp, 'enqueued_at', stamp,
    'timeout', '-1', 'result_ttl', '0', 'failure_ttl', '3600')
  if push(id, site) == 1 then call('SADD', ALL_QUEUES, QUEUE) end
end

