-- The sites that the fleet knows, and the schedules of those that were added to it.
-- @include states.lua
-- @include due.lua
-- @fleet ADDED FAILURES RELAYED HOLDERS DEFAULTS LABELS PAUSED STORE

local function set_or_delete(key, field, value, usual)
  if value == usual then call('HDEL', key, field) else call('HSET', key, field, value) end
end

-- `sites` is a JSON list of [site, the entry to replace or '', its new entry, its labels, its priority]. A site that is
-- new or changed is due now. Gives the sites whose entry is another by now, which are left alone.
function ops.add(sites)
  local late = {}
  for _, one in ipairs(cjson.decode(sites)) do
    local site, replaced, entry, labels, priority = unpack(one)
    local current = call('HGET', ADDED, site) or ''
    if current ~= replaced and current ~= entry then
      table.insert(late, site)
    else
      call('HSET', ADDED, site, entry)
      local due = now
      if current ~= '' then
        local key = due_key(site)
        if current == entry then due = call('ZSCORE', key, site) or now end
        call('ZREM', key, site)
      end
      if current ~= '' or labels ~= '' then set_or_delete(LABELS, site, labels, '') end
      if current ~= '' or priority ~= 'normal' then set_or_delete(PRIORITIES, site, priority, 'normal') end
      call('ZADD', DUES[priority] or DUE, due, site)
      register(site)
    end
  end
  return late
end

-- Takes a JSON object of options, each as JSON, or '' to unset it.
function ops.set_defaults(options)
  for name, value in pairs(cjson.decode(options)) do set_or_delete(DEFAULTS, name, value, '') end
end

function ops.make_due(...)
  for _, site in ipairs({...}) do call('ZADD', due_key(site), 'XX', 'LT', now, site) end
end

function ops.due(site)
  return call('ZSCORE', due_key(site), site)
end

-- Gives how many sites are due, and for how many milliseconds the first of them has been.
function ops.overdue()
  local sites, first = 0, now
  for _, key in pairs(DUES) do
    sites = sites + call('ZCOUNT', key, '-inf', now)
    first = math.min(first, call('ZRANGEBYSCORE', key, '-inf', now, 'WITHSCORES', 'LIMIT', 0, 1)[2] or now)
  end
  return {sites, now - first}
end

function ops.hold(site)
  call('ZREM', due_key(site), site)
end

function ops.update(site, entry)
  if call('HEXISTS', ADDED, site) == 1 then call('HSET', ADDED, site, entry) end
end

function ops.recount(site, urls)
  record(site, {urls = tonumber(urls)})
end

function ops.unschedule(site)
  call('HDEL', ADDED, site)
  ops.hold(site)
  call('HDEL', FAILURES, site)
  call('HDEL', PRIORITIES, site)
end

function ops.forget(site)
  ops.unschedule(site)
  unregister(site)
  for _, key in ipairs({LABELS, PAUSED}) do call('HDEL', key, site) end
  if call('EXISTS', STORE) == 0 then call('HDEL', RELAYED, site) end
  for _, member in ipairs(call('ZRANGEBYLEX', HOLDERS, '[ ' .. site .. ' ', '( ' .. site .. '!')) do
    call('ZREM', HOLDERS, member, string.sub(member, #site + 3) .. ' ' .. site)
  end
end

if ARGV[1] ~= 'add' and ARGV[1] ~= 'due' and ARGV[1] ~= 'overdue' then even_if_full() end
-- No sweep would repair these if a failover undid them, so their callers wait for the replicas.
local REPLICATED = {add = true, set_defaults = true, update = true, unschedule = true, forget = true}
if REPLICATED[ARGV[1]] then for_replicas() end
return ops[ARGV[1]](unpack(ARGV, 2))
