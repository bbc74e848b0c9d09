-- For scripts that need to know how far the consumer groups have read.
-- Events are numbered from 0, and each entry's `first` is the number of its first event.
-- @fleet CHANGES MISSED TOTALS

-- The number that the next event will get.
local function published()
  return tonumber(call('HGET', TOTALS, 'events')) or 0
end

-- The oldest entry from `start` on, in XRANGE's terms. Every entry of MISSED is older than those of CHANGES.
local function next_entry(start)
  return call('XRANGE', MISSED, start, '+', 'COUNT', 1)[1] or call('XRANGE', CHANGES, start, '+', 'COUNT', 1)[1]
end

-- The number of an entry's first event. Given no entry, that of the event that is yet to come.
local function first_event(entry)
  return entry and tonumber(as_table(entry[2]).first) or published()
end

-- What XINFO says of each group, by name.
local function groups()
  local found = {}
  if call('EXISTS', CHANGES) == 0 then return found end
  for _, flat in ipairs(call('XINFO', 'GROUPS', CHANGES)) do
    local group = as_table(flat)
    found[group.name] = group
  end
  return found
end

-- Where a group's unacknowledged entries start. Only another program's group has pending entries.
local function unread_from(group)
  if group.pending > 0 then return call('XPENDING', CHANGES, group.name)[2] end
  return '(' .. group['last-delivered-id']
end

-- The oldest entry that some group has yet to acknowledge, if there is one.
local function oldest_unread()
  local oldest
  for _, group in pairs(groups()) do
    local entry = next_entry(unread_from(group))
    if first_event(entry) < first_event(oldest) then oldest = entry end
  end
  return oldest
end

-- Frees the missed removals that every group has now read.
local function trim_missed()
  if call('EXISTS', MISSED) == 0 then return end
  local unread = oldest_unread()
  if unread then call('XTRIM', MISSED, 'MINID', unread[1]) end
  if not unread or call('XLEN', MISSED) == 0 then call('UNLINK', MISSED) end
end

