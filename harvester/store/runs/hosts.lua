-- The limits on requests in flight, shared by the whole fleet.
--
-- A request counts against a list of limits, each {key = ..., most = ...}: its host's first, then those of its
-- registered domain and its IP address, if it has them. A limit's key holds one JSON record, so that a single MGET
-- reads them all. Every time in a record is in milliseconds, and what has passed is forgotten:
--
--   holders        for each token that holds a slot, when the slot expires
--   paused_until   only for a host: requests wait until then
--   closed_until   only for a host: requests fail until then
--   line_until     set while anyone waits for a slot. They wait in the sorted set KEY:line, in FIFO order
--
-- With no contention, taking three slots costs four commands and freeing them two.
-- SET is refused by a full server unless the script has already written, so callers write first.
-- @include paused.lua
-- @fleet BLOCKED

-- Longer than LONGEST_LINE_WAIT in crawl/retry.py, after which a waiter asks again unprompted.
local LINE_LIFETIME = 660000
local PAUSE_ASKED_AGAIN = 2000
local RECORD_TIMES = {'paused_until', 'closed_until', 'line_until'}

local function line_key(limit)
  return limit.key .. ':line'
end

local function count_holders(record)
  local holders = 0
  for _ in pairs(record.holders) do holders = holders + 1 end
  return holders
end

-- Gives a record for each limit, without what has expired.
local function read_records(limits)
  local names, records = {}, {}
  for i, limit in ipairs(limits) do names[i] = limit.key end
  for i, json in ipairs(call('MGET', unpack(names))) do
    local record = json and cjson.decode(json) or {holders = {}}
    for token, expiry in pairs(record.holders) do
      if expiry <= now then record.holders[token] = nil end
    end
    for _, field in ipairs(RECORD_TIMES) do
      if record[field] and record[field] <= now then record[field] = nil end
    end
    records[i] = record
  end
  return records
end

-- A key lives as long as anything in its record does.
local function write_records(limits, records)
  local empty = {}
  for i, limit in ipairs(limits) do
    local record, last = records[i], now
    for _, expiry in pairs(record.holders) do last = math.max(last, expiry) end
    for _, field in ipairs(RECORD_TIMES) do last = math.max(last, record[field] or 0) end
    if last > now then
      call('SET', limit.key, cjson.encode(record), 'PX', math.ceil(last - now))
    else
      table.insert(empty, limit.key)
    end
  end
  if #empty > 0 then call('DEL', unpack(empty)) end
end

-- Gives the line's length. A waiter that is already in it keeps its place.
local function join_line(limit, record, waiter)
  call('ZADD', line_key(limit), 'NX', now, waiter)
  call('PEXPIRE', line_key(limit), LINE_LIFETIME)
  record.line_until = now + LINE_LIFETIME
  write_records({limit}, {record})
  return call('ZCARD', line_key(limit))
end

-- Takes a slot of every limit, or of none. Safe to repeat. `request` has:
--   token    names the holder
--   waiter   any text. If the request has to join a line, `free_slots` gives this back when its turn comes
--   lease    the milliseconds after which the slots expire, unless they are renewed
--   delay    the host's Crawl-delay in milliseconds, or 0
-- Gives a word and a number: 'taken' and how many of the limits have a line; 'busy' and the length of the line that
-- the request has joined; or 'paused' or 'closed' and the milliseconds left.
local function take_slots(limits, request)
  local records = read_records(limits)
  local host = records[1]
  if not host.holders[request.token] then
    if host.closed_until then return 'closed', host.closed_until - now end
    if host.paused_until then return 'paused', host.paused_until - now end
    for i, limit in ipairs(limits) do
      if count_holders(records[i]) >= limit.most then return 'busy', join_line(limit, records[i], request.waiter) end
    end
    -- The pause starts now as well as afterwards, to bind a site on this host that does not know of the delay yet.
    if request.delay > 0 then host.paused_until = now + request.delay end
  end

  local lines = 0
  for i, record in ipairs(records) do
    record.holders[request.token] = now + request.lease
    if record.line_until then
      lines = lines + 1
      call('ZREM', line_key(limits[i]), request.waiter)
    end
  end
  write_records(limits, records)
  return 'taken', lines
end

-- A slot that has expired is not taken again: it may be another's by now.
local function renew_slots(limits, token, lease)
  local records = read_records(limits)
  for _, record in ipairs(records) do
    if record.holders[token] then record.holders[token] = now + lease end
  end
  write_records(limits, records)
end

-- Moves the first of a line to the list `woken`. No slot is kept for them, so one that never comes blocks nobody.
-- While slots are to spare two are woken, which makes up for those that come late or never.
local function wake_from_line(limit, record, woken)
  local spare = limit.most - count_holders(record)
  local popped = call('ZPOPMIN', line_key(limit), spare > 1 and 2 or 1)
  for i = 1, #popped, 2 do table.insert(woken, popped[i]) end
  if call('EXISTS', line_key(limit)) == 0 then record.line_until = nil end
end

-- Frees the token's slots. `rest` has the milliseconds of a `pause` and of a `closure` for the host, or 0 for none.
-- Gives the waiters whose turn has come, which the caller must make due now; and whether the token held its host's
-- slot, which is false if the call is a repeat.
local function free_slots(limits, token, rest)
  local records, woken = read_records(limits), {}
  local host = records[1]
  local was_held = host.holders[token] ~= nil
  -- One millisecond more, as `now` is rounded down.
  if rest.pause > 0 then host.paused_until = math.max(host.paused_until or 0, now + rest.pause + 1) end
  if rest.closure > 0 then host.closed_until = math.max(host.closed_until or 0, now + rest.closure) end
  for i, record in ipairs(records) do
    record.holders[token] = nil
    if record.line_until then wake_from_line(limits[i], record, woken) end
  end
  write_records(limits, records)
  return woken, was_held
end

-- The hash at `key` has a field for each asker: its timeouts and resets in a row or, once there are `most` of them,
-- the last one's code. An empty `code` ends the row.
local function count_silence(key, asker, code, most)
  local row = tonumber(call('HGET', key, asker) or 0)
  if not row then return end
  if code ~= '' then
    call('HSET', key, asker, row + 1 < most and row + 1 or code)
    -- The expiry of a day is never put off, or the fields of ended runs would pile up.
    if call('TTL', key) < 0 then call('EXPIRE', key, 86400) end
  elseif row > 0 then
    call('HDEL', key, asker)
  end
end

-- `request` has what `take_slots` needs, and: the `site`; the host and the `domains` that it is under; and the
-- `asker` whose silences count, in the hash `silences`.
-- Gives 'blocked'; 'silent' and a code; or what `take_slots` does, and then the asker's silences.
local function enter(limits, request)
  local silences = 0
  if call('EXISTS', BLOCKED, PAUSED, SUSPENDED, request.silences) > 0 then
    if math.max(unpack(call('SMISMEMBER', BLOCKED, unpack(request.domains)))) == 1 then return 'blocked' end
    if is_fleet_paused() or call('HEXISTS', PAUSED, request.site) == 1 then return 'paused', PAUSE_ASKED_AGAIN, 0 end
    silences = call('HGET', request.silences, request.asker) or 0
    if not tonumber(silences) then return 'silent', silences end
  end
  local outcome, number = take_slots(limits, request)
  return outcome, number, tonumber(silences)
end

-- `request` has a `token`, a `pause` and a `closure`; and `silence`, unless there is no row of them to add to or end.
-- Gives the waiters whose turn has come.
local function leave(limits, request)
  local woken, was_held = free_slots(limits, request.token, request)
  local silence = request.silence
  if was_held and silence then count_silence(silence.key, silence.asker, silence.code, silence.most) end
  return woken
end

