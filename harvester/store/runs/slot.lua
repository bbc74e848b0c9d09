-- One request's slots. Each operation takes `limits` and a `request`, which hosts.lua describes.
-- @include ../servers/merged.lua
-- @include hosts.lua

function ops.enter(limits, request)
  return {enter(limits, request)}
end

function ops.renew(limits, request)
  renew_slots(limits, request.token, request.lease)
end

-- Frees the slots of the request `before`. Unless that wakes others, whom it then gives, it goes on to `enter`.
function ops.enter_again(limits, request, before)
  local woken = leave(limits, before)
  return #woken > 0 and {'woken', woken} or ops.enter(limits, request)
end

ops.leave = leave

even_if_full()
return for_each_call(function()
  local given = named_arguments()
  return ops[ARGV[1]](given.limits, given.request, given.before)
end)
