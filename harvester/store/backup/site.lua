-- Gives, as at one instant, a site's hashes, its lists, its visits, its reused digests and its queue of checks. Its
-- batches never change, and its set follows from them. A run under way is left out, as if it had been stopped.
-- @site META FILES LEFT UNJUDGED ROBOTS REUSED RUNS VISITED VISITS EXPIRED DATES QUEUED_PAGES CHECKS
function ops.snapshot()
  local hashes = {}
  for i, key in ipairs({META, FILES, LEFT, UNJUDGED, ROBOTS, DATES, QUEUED_PAGES}) do hashes[i] = call('HGETALL', key) end
  local lists = {call('LRANGE', RUNS, 0, -1), call('LRANGE', VISITED, 0, -1), call('LRANGE', EXPIRED, 0, -1)}
  local visits, checks = call('ZRANGE', VISITS, 0, -1, 'WITHSCORES'), call('ZRANGE', CHECKS, 0, -1, 'WITHSCORES')
  return {hashes, lists, visits, call('SMEMBERS', REUSED), checks}
end

-- A backup of format 2 that caught a removal halfway has batches that still list the removed URLs. Following the site's events
-- takes those out of the restored set. They wait in ABSENT, in case a later event adds them again.
-- @site URLS ABSENT
function ops.follow(change, ...)
  local from, to = URLS, ABSENT
  if change == 'added' then from, to = ABSENT, URLS end
  local urls = {...}
  for i, is_there in ipairs(call('SMISMEMBER', from, ...)) do
    if is_there == 1 then
      call('SREM', from, urls[i])
      call('SADD', to, urls[i])
    end
  end
  return call('SCARD', ABSENT)
end

return ops[ARGV[1]](unpack(ARGV, 2))
