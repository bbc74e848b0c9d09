-- Takes a site, or part of one, out of the store. KEYS[1] is the site's prefix.
local P = KEYS[1]

-- Ends the site's run, whose jobs then find nothing to claim. Gives its id; or 0, if it is announcing its outcome and
-- must be spared, since the next run would announce the same again.
function ops.stop(spare)
  local run, settling = unpack(call('HMGET', P .. 'run', 'id', 'settling'))
  if spare and settling then return 0 end
  call('UNLINK', P .. 'run', P .. 'tasks', P .. 'waiting', P .. 'leased')
  return run
end

-- Forgets what was read of these sitemaps, or of all, so that a run after a removal that was cut off reads them anew.
function ops.unread(sitemaps)
  if not sitemaps then return call('UNLINK', P .. 'files') end
  delete_fields(P .. 'files', cjson.decode(sitemaps))
end

function ops.withdraw(urls, sitemap, packed)
  withdraw(P, urls, sitemap, packed)
end

function ops.drop_parts(settled, sources, digests)
  ops.stop()
  call('HSET', P .. 'meta', 'settled', settled, 'sources', sources)
  delete_fields(P .. 'fresh', cjson.decode(digests))
  delete_fields(P .. 'batches', cjson.decode(digests))
  return call('SCARD', P .. 'urls')
end

-- UNLINK frees memory in the background. The outbox goes when it has been relayed.
function ops.drop()
  ops.stop()
  for _, key in ipairs({'urls', 'meta', 'files', 'batches', 'fresh', 'robots', 'runs'}) do call('UNLINK', P .. key) end
end

return ops[ARGV[1]](unpack(ARGV, 2))
