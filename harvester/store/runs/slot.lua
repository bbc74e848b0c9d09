-- One request's slots. Each operation takes a JSON list of limits, as hosts.lua describes, and a JSON object.
-- @include paused.lua
-- @include hosts.lua
-- @fleet SILENCES BLOCKED
local PAUSE_ASKED_AGAIN = 2000 -- milliseconds

-- `request` has what `take_slots` needs, and: the `site`; the host and the `domains` that it is under; and the `asker`
-- whose silences count. Gives {'blocked'}, {'silent', a code}, or what `take_slots` does and then the asker's silences.
function ops.enter(limits, request)
  local silences = 0
  if call('EXISTS', BLOCKED, PAUSED, SUSPENDED, SILENCES) > 0 then
    if math.max(unpack(call('SMISMEMBER', BLOCKED, unpack(request.domains)))) == 1 then return {'blocked'} end
    if is_fleet_paused() or call('HEXISTS', PAUSED, request.site) == 1 then return {'paused', PAUSE_ASKED_AGAIN, 0} end
    silences = call('HGET', SILENCES, request.asker) or 0
    if not tonumber(silences) then return {'silent', silences} end
  end
  local outcome, number = take_slots(limits, request)
  return {outcome, number, tonumber(silences)}
end

function ops.renew(limits, request)
  renew_slots(limits, request.token, request.lease)
end

-- `request` has a `token`, a `pause` and a `closure`; and `silence`, unless there is no row of them to add to or end.
-- Gives the waiters whose turn has come.
function ops.leave(limits, request)
  local woken, was_held = free_slots(limits, request.token, request)
  local silence = request.silence
  if was_held and silence then count_silence(SILENCES, silence.asker, silence.code, silence.most) end
  return woken
end

even_if_full()
return ops[ARGV[1]](cjson.decode(ARGV[2]), cjson.decode(ARGV[3]))
