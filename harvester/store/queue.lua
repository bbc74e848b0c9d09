-- The RQ queue. KEYS[1] is its list.
local QUEUE, ACTIVE, BACKLOG = KEYS[1], 'harvester:active', 'harvester:backlog'

-- Writes jobs as RQ would. `jobs` is a JSON list of [id, data, description, whether it may be in the queue already].
-- The run next needs a look in `wake` milliseconds, and has `left` tasks to go.
function ops.enqueue(member, wake, left, origin, stamp, jobs, counts)
  if call('ZSCORE', ACTIVE, member) then
    call('ZADD', ACTIVE, 'LT', now + wake, member)
    call('HINCRBY', 'harvester:totals', 'backlog', string.format('%d', left - (call('HGET', BACKLOG, member) or 0)))
    call('HSET', BACKLOG, member, left)
  end
  count(counts)
  for _, job in ipairs(cjson.decode(jobs)) do
    local id, data, description, again = unpack(job)
    if not (again and call('LPOS', QUEUE, id)) then
      call('HSET', 'rq:job:' .. id, 'data', data, 'origin', origin, 'status', 'queued', 'description', description,
        'created_at', stamp, 'enqueued_at', stamp, 'timeout', -1, 'result_ttl', 0, 'failure_ttl', 3600)
      if call('RPUSH', QUEUE, id) == 1 then call('SADD', 'rq:queues', QUEUE) end
    end
  end
end

-- Takes jobs for good. If their worker dies, it is the ledger that offers them again.
function ops.take(most, store)
  check_store(store)
  local jobs = {}
  for _, id in ipairs(call('LPOP', QUEUE, most) or {}) do
    local data = call('HGET', 'rq:job:' .. id, 'data')
    call('DEL', 'rq:job:' .. id)
    if data then table.insert(jobs, data) end
  end
  return jobs
end

even_if_full()
return ops[ARGV[1]](unpack(ARGV, 2))
