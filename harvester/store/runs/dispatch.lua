-- The fleet's side of the runs: which sites are due, which runs need seeing to, and the queue of jobs.
-- Every operation takes named arguments. Those that take `store` fail if --store is no longer that.
-- @include update.lua
-- @fleet ADDED DEFAULTS STORE
local given = named_arguments()

-- The next of the sites that are `due`, by priority, and its priority. Of 21 turns, high has 16, normal 4 and low 1.
-- A priority passes on a turn that it cannot use.
local function next_in_turn(due)
  local turn = 1
  if #due.high + #due.low > 0 then turn = call('HINCRBY', TOTALS, 'turn', 1) % 21 end
  for _, priority in ipairs({turn == 0 and 'low' or turn % 5 == 0 and 'normal' or 'high', 'high', 'normal', 'low'}) do
    if #due[priority] > 0 then return table.remove(due[priority], 1), priority end
  end
end

-- Takes up to `most` of the due sites, so that no other scheduler gets them.
local function take_due(most)
  local due, taken, sites = {}, {}, {}
  for priority, key in pairs(DUES) do
    due[priority], taken[priority] = call('ZRANGEBYSCORE', key, '-inf', now, 'LIMIT', 0, most), {}
  end
  for i = 1, most do
    local site, priority = next_in_turn(due)
    if not site then break end
    sites[i] = site
    table.insert(taken[priority], RUNNING)
    table.insert(taken[priority], site)
  end
  for priority, key in pairs(DUES) do
    if #taken[priority] > 0 then call('ZADD', key, unpack(taken[priority])) end
  end
  return sites
end

-- Enqueues a `start` job for up to `most` due sites, while the queue is shorter than `longest_queue`. Each job's run
-- is active from now on, so if the job is lost, the site is found to be due again after a `lease`.
-- A job carries a `version` of its site's options, by which the worker knows whether those in the site are current.
-- Gives the number of jobs, or -1 if the queue has no room.
function ops.dispatch()
  check_store(STORE, given.store)
  if is_fleet_paused() then return 0 end
  local room = math.min(given.most, given.longest_queue - call('LLEN', QUEUE))
  if room <= 0 then return -1 end
  local sites = take_due(room)
  if #sites == 0 then return 0 end

  local entries, pauses = call('HMGET', ADDED, unpack(sites)), call('HMGET', PAUSED, unpack(sites))
  local defaults, active = table.concat(call('HGETALL', DEFAULTS)), {}
  for i, site in ipairs(sites) do
    if pauses[i] then
      call('HSET', PAUSED, site, 'due')
    else
      local run, version = given.prefix .. i, redis.sha1hex((entries[i] or '') .. defaults)
      enqueue(run .. '-0', 'start', {site, run, version}, given.stamp)
      table.insert(active, now + given.lease)
      table.insert(active, run .. ' ' .. site)
    end
  end
  if #active > 0 then call('ZADD', ACTIVE, unpack(active)) end
  return #active / 2
end

-- Takes up to `most` jobs for good, and gives their data. If their worker dies, their runs offer them again.
-- Gives nil while the fleet is paused.
function ops.take()
  check_store(STORE, given.store)
  if is_fleet_paused() then return end
  local jobs, keys = {}, call('LPOP', QUEUE, given.most) or {}
  for i, id in ipairs(keys) do
    keys[i] = 'rq:job:' .. id
    jobs[#jobs + 1] = call('HGET', keys[i], 'data') or nil
  end
  if #keys > 0 then call('DEL', unpack(keys)) end
  return jobs
end

-- Gives the milliseconds until the next run needs seeing to, and up to `most` that do now. Those are left to the
-- caller for a `lease`. A run whose `start` job is still in the queue needs nothing yet.
function ops.overdue_runs()
  check_store(STORE, given.store)
  even_if_full()
  local members = {}
  for _, member in ipairs(call('ZRANGEBYSCORE', ACTIVE, '-inf', now, 'LIMIT', 0, given.most)) do
    call('ZADD', ACTIVE, now + given.lease, member)
    if not call('LPOS', QUEUE, string.match(member, '%S*') .. '-0') then table.insert(members, member) end
  end
  local next_time = call('ZRANGE', ACTIVE, 0, 0, 'WITHSCORES')[2]
  return {next_time and math.max(0, next_time - now) or given.lease, members}
end

-- Takes an `update`, and gives what `apply` does, as JSON.
function ops.apply()
  even_if_full()
  return cjson.encode(apply(cjson.decode(ARGV[given.update]), false))
end

return ops[ARGV[1]]()
