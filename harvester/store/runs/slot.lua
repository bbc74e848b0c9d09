-- One request's slots. Each operation takes `limits` and a `request`, which hosts.lua describes.
-- @include hosts.lua
local given = named_arguments()

function ops.enter()
  return {enter(given.limits, given.request)}
end

function ops.renew()
  renew_slots(given.limits, given.request.token, given.request.lease)
end

function ops.leave()
  return leave(given.limits, given.request)
end

even_if_full()
return ops[ARGV[1]]()
