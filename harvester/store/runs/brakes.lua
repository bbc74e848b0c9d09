-- Pauses and blocks. A paused site's field is 'due' once a scheduler has passed it over.
-- @include ../sites/due.lua
-- @fleet PAUSED BLOCKED

function ops.pause(site)
  call('HSETNX', PAUSED, site, '')
end

function ops.resume(site)
  if call('HGET', PAUSED, site) == 'due' then call('ZADD', due_key(site), 'XX', now, site) end
  call('HDEL', PAUSED, site)
end

function ops.block(domain)
  call('SADD', BLOCKED, domain)
end

function ops.unblock(domain)
  call('SREM', BLOCKED, domain)
end

even_if_full()
for_replicas() -- a failover must not undo an owner's opt-out
return ops[ARGV[1]](unpack(ARGV, 2))
