-- Reads several of a site's keys at one instant.
-- @site URLS META FILES BATCHES FRESH ROBOTS TASKS WAITING LEASED VISITS TOLD RUNS VISITED

local function await_replicas(wanted)
  if wanted == '0' then return end
  even_if_full()
  for_replicas()
end

function ops.has(replicated, ...)
  await_replicas(replicated)
  return call('SMISMEMBER', URLS, ...)
end

function ops.contents(replicated)
  await_replicas(replicated)
  return {
    call('HMGET', META, 'settled', 'sources', 'doubted'), call('HVALS', FRESH),
    call('HKEYS', BATCHES), call('HKEYS', ROBOTS), call('SCARD', URLS), call('EXISTS', TOLD),
  }
end

-- Gives the site's URLs, and its run's tasks that are done and that are left.
function ops.progress()
  local left = call('ZCARD', WAITING) + call('ZCARD', LEASED)
  return {call('SCARD', URLS), math.max(0, call('HLEN', TASKS) - left), left}
end

-- A page of the sitemaps' records. As a script it can share a worker's one connection.
function ops.records(cursor)
  return call('HSCAN', FILES, cursor, 'COUNT', 1000)
end

-- Gives the records of the sitemaps that the run has come to.
function ops.visited()
  local records = call('HKEYS', TASKS)
  for i, key in ipairs(records) do records[i] = call('HGET', FILES, key) end
  return records
end

-- Gives the schedule that the site's files are paced by, when its next sweep is due, and when its next visit is.
function ops.next_due()
  local schedule, sweep_due = unpack(call('HMGET', META, 'schedule', 'sweep_due'))
  return {schedule, sweep_due, call('ZRANGE', VISITS, 0, 0, 'WITHSCORES')[2] or sweep_due}
end

function ops.history()
  local lines = call('LRANGE', RUNS, 0, -1)
  for _, line in ipairs(call('LRANGE', VISITED, 0, -1)) do table.insert(lines, line) end
  return lines
end

return ops[ARGV[1]](unpack(ARGV, 2))
