-- The RQ queue, and the runs that are active. KEYS[1] is the queue's list.
local QUEUE, ACTIVE = KEYS[1], 'harvester:active'

-- Writes jobs as RQ would. `jobs` is a JSON list of [id, data, description, whether it may be in the queue already].
function ops.enqueue(member, wake, origin, stamp, jobs)
  call('ZADD', ACTIVE, 'XX', 'LT', now + wake, member)
  for _, job in ipairs(cjson.decode(jobs)) do
    local id, data, description, again = unpack(job)
    if not (again and call('LPOS', QUEUE, id)) then
      call('HSET', 'rq:job:' .. id, 'data', data, 'origin', origin, 'status', 'queued', 'description', description,
        'created_at', stamp, 'enqueued_at', stamp, 'timeout', -1, 'result_ttl', 0, 'failure_ttl', 3600)
      call('RPUSH', QUEUE, id)
    end
  end
end

-- Takes jobs for good. If their worker dies, it is the ledger that offers them again.
function ops.take(count)
  local jobs = {}
  for _, id in ipairs(call('LPOP', QUEUE, count) or {}) do
    local data = call('HGET', 'rq:job:' .. id, 'data')
    call('DEL', 'rq:job:' .. id)
    if data then table.insert(jobs, data) end
  end
  return jobs
end

-- A run is entered here before its ledger exists, so that none can be forgotten.
function ops.activate(member, site, wait)
  call('SADD', 'rq:queues', QUEUE)
  call('ZADD', ACTIVE, 'LT', now + wait, member)
  if call('ZADD', 'harvester:sites', 'NX', 0, site) == 1 then call('ZADD', 'harvester:state:new', 0, site) end
end

-- Gives the milliseconds until the next run needs a look, and those that need one now. They are left to the caller
-- for `wait` milliseconds.
function ops.due(count, wait)
  local members = call('ZRANGEBYSCORE', ACTIVE, '-inf', now, 'LIMIT', 0, count)
  for _, member in ipairs(members) do call('ZADD', ACTIVE, now + wait, member) end
  local next_due = call('ZRANGE', ACTIVE, 0, 0, 'WITHSCORES')[2]
  return {next_due and math.max(0, next_due - now) or tonumber(wait), members}
end

-- Files an ended run under its state, once. A run that never began or was replaced has no state.
function ops.conclude(member, site, state, urls, ended)
  if call('ZREM', ACTIVE, member) == 0 or not state or not call('ZSCORE', 'harvester:sites', site) then return end
  local last = call('HGET', 'harvester:last', site) or 'new 0 0'
  local last_state, last_urls, last_ended = string.match(last, '(%S+) (%d+) (%d+)')
  if tonumber(last_ended) > tonumber(ended) then return end
  call('ZREM', 'harvester:state:' .. last_state, site)
  call('ZADD', 'harvester:state:' .. state, 0, site)
  call('HSET', 'harvester:last', site, state .. ' ' .. urls .. ' ' .. ended)
  call('HINCRBY', 'harvester:totals', 'urls', urls - last_urls)
end

even_if_full()
return ops[ARGV[1]](unpack(ARGV, 2))
