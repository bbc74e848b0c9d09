-- One host's slots, shared by the whole fleet. KEYS[1] is a sorted set of tokens, each scored with its expiry.
-- The member 'pause' holds no slot: until it expires, nobody may ask the host anything.
local HOST = KEYS[1]

local function hold(member, milliseconds)
  call('ZADD', HOST, 'GT', now + milliseconds, member)
  if call('PTTL', HOST) < tonumber(milliseconds) then call('PEXPIRE', HOST, milliseconds) end
end

-- Gives nil for a slot; else the milliseconds to wait, or 0 if they are not known. Under a Crawl-delay there is one
-- slot, and the pause starts now as well as afterwards, to bind a site on this host that does not know of it yet.
function ops.enter(token, lease, slots, delay)
  call('ZREMRANGEBYSCORE', HOST, '-inf', now)
  if call('ZSCORE', HOST, token) then return false end
  local pause = call('ZSCORE', HOST, 'pause')
  if pause then return pause - now end
  if call('ZCARD', HOST) >= (delay == '0' and tonumber(slots) or 1) then return 0 end
  hold(token, lease)
  if delay ~= '0' then hold('pause', delay) end
  return false
end

function ops.renew(token, lease)
  if call('ZSCORE', HOST, token) then hold(token, lease) end
end

function ops.leave(token, pause, counts)
  if call('ZREM', HOST, token) == 1 then count(counts) end
  if pause ~= '0' then hold('pause', pause + 1) end -- `now` is rounded down
  local last = call('ZRANGE', HOST, -1, -1, 'WITHSCORES')[2]
  if last then call('PEXPIREAT', HOST, last) end
end

even_if_full()
return ops[ARGV[1]](unpack(ARGV, 2))
