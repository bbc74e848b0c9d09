-- What is kept of one site beside the queue.
-- @include ../sites/states.lua
-- @include ../sites/due.lua
-- @fleet ADDED FAILURES LABELS PRIORITIES PAUSED
local HASHES = {added = ADDED, pace = FAILURES, labels = LABELS, priority = PRIORITIES, paused = PAUSED}

-- Gives names and values in turn, or nothing if the site has gone.
function ops.save(site)
  if not call('ZSCORE', SITES, site) then return {} end
  local saved = {'last', table.concat({last(site)}, ' '), 'due', call('ZSCORE', due_key(site), site) or RUNNING}
  for name, key in pairs(HASHES) do
    local value = call('HGET', key, site)
    if value then table.insert(saved, name); table.insert(saved, value) end
  end
  return saved
end

-- A site whose run was under way is due at once.
function ops.load(site, urls, ...)
  local saved = as_table({...})
  for name, key in pairs(HASHES) do
    if saved[name] then call('HSET', key, site, name == 'paused' and '' or saved[name]) end
  end
  if saved.added then call('ZADD', due_key(site), saved.due == RUNNING and now or saved.due, site) end
  register(site)
  local state, ended, codes = string.match(saved.last, '(%S+) %d+ (%d+) ?(%S*)')
  if state ~= 'new' then record(site, {state = state, urls = tonumber(urls), at = ended, codes = codes}) end
end

return ops[ARGV[1]](unpack(ARGV, 2))
