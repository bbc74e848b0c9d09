-- A consumer group. The arguments are the operation, the group, its consumer's token, and the operation's own.
-- Its place is a Redis group's last delivered id, moved only once the events are acknowledged. GROUP holds the rest:
--   position      the events that the group is past, so that any that were dropped before it read them are noticed
--   selection     its last consumer's filters
--   replay_at     the position at which a replay is to begin; `skips` is set if only removals are delivered until then
--   replay, site  the name of the replay under way, and the site that it has come to
--   refused_row   how many of its last events the receiver refused in a row
-- @include places.lua
-- @fleet GROUP GROUP_LOCK GROUP_SENT GROUP_REFUSED GROUP_RESEND
local op, name, token = unpack(ARGV, 1, 3)
local MOST_ENTRIES = 200

local function first_in_stream(start)
  return first_event(call('XRANGE', CHANGES, start, '+', 'COUNT', 1)[1])
end

-- The group's place and its progress with any replay, as `Standing` has them.
local function standing()
  for_replicas()
  local id = groups()[name]['last-delivered-id']
  return {id, call('HMGET', GROUP, 'position', 'replay_at', 'skips', 'replay', 'site'), call('SMEMBERS', GROUP_SENT)}
end

local function skip_to_replay()
  call('HSET', GROUP, 'replay_at', whole(published()), 'skips', 1)
end

-- These need no lock --------------------------------------------------------------------------------------------------
local unlocked = {}

-- Gives each group's name, the number of its next event in the stream, and the events that it has yet to acknowledge.
function unlocked.lags()
  local lags = {}
  for _, group in pairs(groups()) do
    local first = first_in_stream(unread_from(group))
    table.insert(lags, {group.name, first, published() - first})
  end
  return lags
end

-- A group has one consumer at a time. Gives whether that is now the token's.
function unlocked.lock(lifetime)
  if (call('GET', GROUP_LOCK) or token) ~= token then return 0 end
  call('SET', GROUP_LOCK, token, 'PX', lifetime)
  return 1
end

-- Gives 'noted'; or 'unknown' if there is no such group, or 'foreign' if it is another program's.
function unlocked.ask_to_resend(asked_at, ...)
  if call('EXISTS', GROUP) == 0 then return groups()[name] and 'foreign' or 'unknown' end
  for _, site in ipairs({...}) do call('ZADD', GROUP_RESEND, asked_at, site) end
  for_replicas()
  return 'noted'
end

-- These are refused unless the token holds the lock --------------------------------------------------------------------

function ops.renew(lifetime)
  call('PEXPIRE', GROUP_LOCK, lifetime)
end

function ops.unlock()
  call('DEL', GROUP_LOCK)
end

-- Gives {'new'}, or {'known', the events that it has not read, what its last consumer selected if that is known}.
function ops.peek()
  local group = groups()[name]
  if not group then return {'new'} end
  local position, replay_at, replay, selection = unpack(call('HMGET', GROUP, 'position', 'replay_at', 'replay', 'selection'))
  local unread = published() - (position or first_in_stream(unread_from(group)))
  return {'known', unread + ((replay_at or replay) and 1 or 0) + call('EXISTS', GROUP_RESEND), selection}
end

-- Makes the group if it is new, and gives its standing. A new group stands before the first event that there ever
-- was, unless it begins with a replay: then its consumer holds nothing that a removal could concern.
function ops.open(wants_replay, selection)
  local is_new = call('EXISTS', GROUP) == 0 -- the stream may have been deleted, and its groups with it
  if not groups()[name] then
    local from_end = is_new and wants_replay == '1'
    call('XGROUP', 'CREATE', CHANGES, name, from_end and '$' or '0', 'MKSTREAM')
    call('HSETNX', GROUP, 'position', from_end and whole(published()) or 0)
  end
  call('HSETNX', GROUP, 'position', whole(first_in_stream(unread_from(groups()[name])))) -- another program made it
  call('HSET', GROUP, 'selection', selection)
  if wants_replay == '1' and call('HEXISTS', GROUP, 'replay') == 0 then skip_to_replay() end
  return standing()
end

-- For a group that has lost unread events. Gives its standing.
function ops.catch_up()
  skip_to_replay()
  return standing()
end

-- Gives the number of the next event that is kept, then the entries after `id` that make up about `most` events.
function ops.read(id, position, most)
  local entry = next_entry('(' .. id)
  local reply, events = {first_event(entry)}, 0
  if entry or reply[1] ~= tonumber(position) then for_replicas() end
  while entry do
    table.insert(reply, entry)
    events = events + as_table(entry[2]).count
    entry = events < tonumber(most) and #reply <= MOST_ENTRIES and next_entry('(' .. entry[1])
  end
  return reply
end

function ops.acknowledge(id, position)
  if not groups()[name] then call('XGROUP', 'CREATE', CHANGES, name, id, 'MKSTREAM') end -- the stream was deleted
  call('XGROUP', 'SETID', CHANGES, name, id)
  call('HSET', GROUP, 'position', position)
  trim_missed()
end

-- Begins the replay that the group is owed, from the first site. Gives its standing.
function ops.begin_replay()
  if call('HDEL', GROUP, 'replay_at', 'skips') > 0 then
    call('HSET', GROUP, 'replay', whole(now), 'site', '')
    call('UNLINK', GROUP_SENT)
  end
  return standing()
end

-- The replay has sent every site before this one, and these of its batches. No site: it is over.
function ops.replayed(site, ...)
  if site ~= call('HGET', GROUP, 'site') then call('UNLINK', GROUP_SENT) end
  if site == '' then return call('HDEL', GROUP, 'replay', 'site') end
  call('HSET', GROUP, 'site', site)
  call('SADD', GROUP_SENT, ...)
end

-- These sites have been sent again. One that was asked for anew meanwhile stays.
function ops.resent(asked_at, ...)
  for _, site in ipairs({...}) do
    if tonumber(call('ZSCORE', GROUP_RESEND, site) or 0) == tonumber(asked_at) then call('ZREM', GROUP_RESEND, site) end
  end
end

-- Takes the URLs of the JSON list `delivered` off the refused list, and puts on it a JSON object of events by URL.
function ops.set_aside(in_a_row, delivered, refused)
  delete_fields(GROUP_REFUSED, cjson.decode(delivered))
  for url, event in pairs(cjson.decode(refused)) do call('HSET', GROUP_REFUSED, url, event) end
  call('HSET', GROUP, 'refused_row', in_a_row)
  for_replicas()
end

-- Gives whether there was such a group.
function ops.delete()
  call('UNLINK', GROUP, GROUP_SENT, GROUP_REFUSED, GROUP_RESEND)
  if not groups()[name] then return 0 end
  call('XGROUP', 'DESTROY', CHANGES, name)
  trim_missed()
  return 1
end

if op ~= 'lags' then even_if_full() end
if ops[op] and call('GET', GROUP_LOCK) ~= token then error('LEASELOST') end
return (ops[op] or unlocked[op])(unpack(ARGV, 4))
