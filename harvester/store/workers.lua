-- Workers, registered as RQ registers its own. KEYS[1] is RQ's set of this queue's workers.
function ops.left(worker)
  call('SREM', KEYS[1], worker)
  call('SREM', 'rq:workers', worker)
  call('DEL', worker)
end

-- Each heartbeat also looks in on one other worker, and forgets it if it was killed.
function ops.seen(worker, lifetime, ...)
  local other = call('SRANDMEMBER', KEYS[1])
  if other and call('EXISTS', other) == 0 then ops.left(other) end
  call('HSET', worker, ...)
  call('EXPIRE', worker, lifetime)
  call('SADD', KEYS[1], worker)
  call('SADD', 'rq:workers', worker)
end

even_if_full()
return ops[ARGV[1]](unpack(ARGV, 2))
