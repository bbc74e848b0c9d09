-- A consumer group's place in the stream. KEYS[1] is the stream; ARGV: operation, group, token, then its own.
-- The place is a Redis group's last delivered id, moved only once the events are acknowledged. Beside it,
-- `position` counts the events that the group is past, so that any dropped in between are noticed.
local op, group, token = unpack(ARGV, 1, 3)
local STREAM, STATE = KEYS[1], 'harvester:group:' .. group
local LOCK, SENT = STATE .. ':lock', STATE .. ':sent'

local function published()
  return tonumber(call('HGET', 'harvester:totals', 'events')) or 0
end

-- The number of the first event that is kept from `id` on.
local function first_from(id)
  local entry = call('XRANGE', STREAM, id, '+', 'COUNT', 1)[1]
  return entry and tonumber(as_table(entry[2]).first) or published()
end

local function groups()
  local found = {}
  for _, info in ipairs(call('EXISTS', STREAM) == 1 and call('XINFO', 'GROUPS', STREAM) or {}) do
    info = as_table(info)
    found[info.name] = info
  end
  return found
end

local function move(id, position)
  call('XGROUP', 'SETID', STREAM, group, id)
  call('HSET', STATE, 'position', position)
end

-- Each group's name, the events that it has yet to acknowledge, and those that were dropped unread.
function ops.lags()
  local lags = {}
  for name, info in pairs(groups()) do
    local first = first_from(info.pending > 0 and call('XPENDING', STREAM, name)[2] or '(' .. info['last-delivered-id'])
    local position = tonumber(call('HGET', 'harvester:group:' .. name, 'position')) or first
    table.insert(lags, {name, published() - first, math.max(0, first - position)})
  end
  return lags
end

-- A group has one consumer at a time.
function ops.lock(lifetime)
  if (call('GET', LOCK) or token) ~= token then return false end
  return call('SET', LOCK, token, 'PX', lifetime)
end

-- These are refused unless the token holds the lock --------------------------------------------------------------------

function ops.renew(lifetime)
  return call('PEXPIRE', LOCK, lifetime)
end

function ops.unlock()
  return call('DEL', LOCK)
end

-- Gives the group's id and position; and, of an unfinished replay, its name, its site and that site's sent batches.
function ops.open(replay)
  if not groups()[group] then
    call('XGROUP', 'CREATE', STREAM, group, '0', 'MKSTREAM')
    call('DEL', STATE, SENT)
  end
  call('HSETNX', STATE, 'position', first_from('(' .. groups()[group]['last-delivered-id']))
  if replay == '1' and call('HSETNX', STATE, 'replay', string.format('%.0f', now)) == 1 then move('$', published()) end
  local state = call('HMGET', STATE, 'position', 'replay', 'site')
  return {groups()[group]['last-delivered-id'], state[1], state[2], state[3], call('SMEMBERS', SENT)}
end

-- Gives the number of the next event that is kept, then the entries after `id` that make up about `most` events.
function ops.read(id, most)
  local reply, events = {first_from('(' .. id)}, 0
  while events < tonumber(most) and #reply <= 200 do
    local entry = call('XRANGE', STREAM, '(' .. id, '+', 'COUNT', 1)[1]
    if not entry then break end
    id, events = entry[1], events + as_table(entry[2]).count
    table.insert(reply, entry)
  end
  return reply
end

function ops.acknowledge(id, position)
  move(id, position)
  return 1
end

-- The replay has sent every site before this one, and these of its batches. No site: it is over.
function ops.replayed(site, ...)
  if site ~= call('HGET', STATE, 'site') then call('UNLINK', SENT) end
  if site == '' then return call('HDEL', STATE, 'replay', 'site') end
  call('HSET', STATE, 'site', site)
  return call('SADD', SENT, ...)
end

function ops.delete()
  call('UNLINK', STATE, SENT)
  return groups()[group] and call('XGROUP', 'DESTROY', STREAM, group) or 0
end

if op ~= 'lags' then even_if_full() end
if op ~= 'lags' and op ~= 'lock' and call('GET', LOCK) ~= token then return false end
return ops[op](unpack(ARGV, 4))
