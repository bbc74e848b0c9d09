-- Reads several of a site's keys at one instant.
-- @include holdings.lua
-- @site RUN RUNS VISITED

local function await_replicas(wanted)
  if wanted == '0' then return end
  even_if_full()
  for_replicas()
end

function ops.has(replicated, ...)
  await_replicas(replicated)
  return call('SMISMEMBER', URLS, ...)
end

function ops.holdings(replicated)
  await_replicas(replicated)
  return {holdings(false), call('HGET', META, 'sources')}
end

-- Gives the site's URLs, and its run's tasks that are done and that are left.
function ops.progress()
  local state, left = call('HGET', RUN, 'state'), 0
  if state then
    local run = cjson.decode(state)
    left = run.waiting
    for _ in pairs(run.kind ~= 'removal' and run.leases or {}) do left = left + 1 end
  end
  return {call('SCARD', URLS), math.max(0, call('HLEN', TASKS) - left), left}
end

function ops.history()
  local lines = call('LRANGE', RUNS, 0, -1)
  for _, line in ipairs(call('LRANGE', VISITED, 0, -1)) do table.insert(lines, line) end
  return lines
end

return ops[ARGV[1]](unpack(ARGV, 2))
