-- The sites that the fleet knows: their states, their schedules, and their active runs. KEYS[1] is the set of all.
local SITES, ACTIVE, LAST, TOTALS = KEYS[1], 'harvester:active', 'harvester:last', 'harvester:totals'
local ADDED, DUE, PACE, BACKLOG = 'harvester:added', 'harvester:due', 'harvester:pace', 'harvester:backlog'
local RUNNING = 'inf' -- a site's due time while its scheduled run is active

local function register(site)
  if call('ZADD', SITES, 'NX', 0, site) == 1 then call('ZADD', 'harvester:state:new', 0, site) end
end

-- A site's state, its URLs, and when its last run ended.
local function last(site)
  return string.match(call('HGET', LAST, site) or 'new 0 0', '(%S+) (%d+) (%d+)')
end

local function record(site, state, urls, ended)
  local last_state, last_urls = last(site)
  call('ZREM', 'harvester:state:' .. last_state, site)
  call('HINCRBY', TOTALS, 'urls', string.format('%d', urls - last_urls))
  if state then
    call('ZADD', 'harvester:state:' .. state, 0, site)
    call('HSET', LAST, site, state .. ' ' .. urls .. ' ' .. ended)
  end
end

-- `sites` is a JSON list of [site, its plan and schedule, a time that its next run must not come after].
function ops.add(sites)
  for _, one in ipairs(cjson.decode(sites)) do
    local site, standing, latest = unpack(one)
    call('HSET', ADDED, site, standing)
    call('ZADD', DUE, 'NX', now, site)
    if latest > 0 and call('ZSCORE', DUE, site) ~= RUNNING then call('ZADD', DUE, 'LT', latest, site) end
    register(site)
  end
end

-- Makes a run active for each of some due sites, in the same step that takes them: two schedulers never get the same
-- site, and one that dies before it opens the ledgers leaves runs that are concluded, and so due again.
function ops.dispatch(most, prefix, wait, store)
  check_store(store)
  local runs = {}
  for i, site in ipairs(call('ZRANGEBYSCORE', DUE, '-inf', now, 'LIMIT', 0, most)) do
    call('ZADD', DUE, RUNNING, site)
    call('ZADD', ACTIVE, now + wait, prefix .. i .. ' ' .. site)
    runs[i] = {site, prefix .. i, call('HGET', ADDED, site)}
  end
  return runs
end

-- A run is made active before its ledger exists, so that none can be forgotten.
function ops.activate(member, site, wait)
  call('ZADD', ACTIVE, 'LT', now + wait, member)
  register(site)
end

-- Gives the milliseconds until the next run needs a look, and those that need one now. They are left to the caller
-- for `wait` milliseconds.
function ops.looks(most, wait, store)
  check_store(store)
  even_if_full()
  local members = call('ZRANGEBYSCORE', ACTIVE, '-inf', now, 'LIMIT', 0, most)
  for _, member in ipairs(members) do call('ZADD', ACTIVE, now + wait, member) end
  local next_look = call('ZRANGE', ACTIVE, 0, 0, 'WITHSCORES')[2]
  return {next_look and math.max(0, next_look - now) or tonumber(wait), members}
end

-- Files an ended run, once. `due` is '' unless the run was scheduled. One that never began has no state.
function ops.conclude(member, site, due, pace, state, urls, ended, counts)
  even_if_full()
  if call('ZREM', ACTIVE, member) == 0 then return end
  call('HINCRBY', TOTALS, 'backlog', string.format('%d', 0 - (call('HGET', BACKLOG, member) or 0)))
  call('HDEL', BACKLOG, member)
  if due ~= '' and call('ZSCORE', DUE, site) == RUNNING then
    call('ZADD', DUE, due, site)
    call('HSET', PACE, site, pace)
  end
  if not state then return end
  count(counts)
  if call('ZSCORE', SITES, site) and tonumber(ended) >= tonumber((select(3, last(site)))) then
    record(site, state, urls, ended)
  end
end

function ops.recount(site, urls)
  even_if_full()
  local state, _, ended = last(site)
  record(site, state, urls, ended)
end

function ops.unschedule(site)
  call('HDEL', ADDED, site)
  call('ZREM', DUE, site)
  call('HDEL', PACE, site)
end

function ops.forget(site)
  ops.unschedule(site)
  record(site, nil, 0)
  call('HDEL', LAST, site)
  call('HDEL', 'harvester:relayed', site)
  call('ZREM', SITES, site)
end

return ops[ARGV[1]](unpack(ARGV, 2))
