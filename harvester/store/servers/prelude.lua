-- Put before every script.
local call, ARGV = redis.call, ARGV
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000) -- milliseconds, by the one clock that all workers share

-- A full server refuses a script at its first write, and only if that write could take memory. Bookkeeping begins
-- with this one, which cannot: leases must be kept, and runs ended, while the work itself waits for room.
local has_written = false
local function even_if_full()
  has_written = has_written or call('DEL', NOTHING)
end

-- WAIT waits only for its own connection's writes. After this one, the replicas have all that the script has read.
local function for_replicas()
  call('SET', NOTHING, '')
  call('DEL', NOTHING)
end

-- A reply of names and values in turn, by name.
local function as_table(flat)
  local fields = {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  return fields
end

-- Lua would print a large number with an exponent.
local function whole(number)
  return string.format('%d', number)
end

local function delete_fields(key, fields)
  for i = 1, #fields, 1000 do call('HDEL', key, unpack(fields, i, math.min(i + 999, #fields))) end
end

-- Adds a table of amounts to the fleet's counters.
local function count(counters, amounts)
  for field, amount in pairs(amounts) do call('HINCRBY', counters, field, amount) end
end

-- The arguments that script.py's `named` made. Where one is bytes, its value here is an index into ARGV.
local function named_arguments()
  return cjson.decode(ARGV[2])
end

-- A process that started before --store was first given would look for the sites in the wrong place.
local function check_store(key, url)
  if (call('GET', key) or '') ~= url then error('STOREMOVED') end
end

local ops = {} -- ARGV[1] names one of these. A reply that can take several forms begins with a word that says which.
