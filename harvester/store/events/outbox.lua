-- A site's events that are on their way to the stream and, if that is on another server, those that were SENT lately.
-- @include publish.lua
-- @include holders.lua
-- @site OUTBOX SENT
local AT_ONCE = 16

local function oldest_batches()
  local entries = call('XRANGE', OUTBOX, '-', '+', 'COUNT', AT_ONCE)
  if #entries == 0 then call('DEL', OUTBOX) end
  return entries
end

-- When the stream is on this server -----------------------------------------------------------------------------------

-- Moves batches from the outbox to the stream in one step, so a failover undoes both or neither. The arguments are
-- those of stream.lua's `publish`, and may hold no batch. Gives the oldest batches that are left.
function ops.move(site, witness, ...)
  local batches = {...}
  if #batches == 0 or not holders_stand(site, witness) then return oldest_batches() end
  for i = 1, #batches, 5 do
    -- The batch is not the oldest if another process has moved it, or a failover has undone its write or an earlier move.
    local oldest = call('XRANGE', OUTBOX, '-', '+', 'COUNT', 1)[1]
    if not oldest or oldest[1] ~= batches[i] .. '-0' then break end
    publish(site, unpack(batches, i, i + 4))
    call('XDEL', OUTBOX, oldest[1])
  end
  return oldest_batches()
end

-- Gives how many batches wait.
function ops.count()
  for_replicas()
  return call('XLEN', OUTBOX)
end

-- When the stream is on another server --------------------------------------------------------------------------------

-- Moves the batches up to `relayed`, which the stream has, to SENT, which holds those of the last `seconds`. Gives the
-- number of the last batch there, and the oldest of the outbox.
function ops.next(relayed, seconds)
  if relayed ~= '' then
    call('XTRIM', SENT, 'MINID', whole((now - seconds * 1000) * 1000))
    for _, entry in ipairs(call('XRANGE', OUTBOX, '-', relayed .. '-0')) do
      call('XADD', SENT, entry[1], unpack(entry[2]))
    end
    call('XTRIM', OUTBOX, 'MINID', relayed .. '-1')
  end
  local entries = oldest_batches()
  if #entries == 0 then return {'0', entries} end
  for_replicas()
  local last = call('XREVRANGE', SENT, '+', '-', 'COUNT', 1)[1]
  return {last and string.match(last[1], '%d+') or '0', entries}
end

function ops.sent(after)
  return call('XRANGE', SENT, after .. '-1', '+', 'COUNT', AT_ONCE)
end

function ops.forget_sent(up_to)
  call('XTRIM', SENT, 'MINID', up_to .. '-1')
  if call('XLEN', SENT) == 0 then call('DEL', SENT) end
end

even_if_full()
return ops[ARGV[1]](unpack(ARGV, 2))
