-- Takes a site, or part of one, out of the store. KEYS[1] is the site's prefix.
local P = KEYS[1]

-- Ends the site's run, whose jobs then find nothing to claim. Gives its id.
function ops.stop()
  local run = call('HGET', P .. 'run', 'id')
  call('UNLINK', P .. 'run', P .. 'tasks', P .. 'waiting', P .. 'leased')
  return run
end

-- Forgets what was read of these sitemaps, or of all, so that a run after a removal that was cut off reads them anew.
function ops.unread(sitemaps)
  if not sitemaps then return call('UNLINK', P .. 'files') end
  delete_fields(P .. 'files', cjson.decode(sitemaps))
end

-- Takes URLs out of the set and, given their entries, announces those that were in it.
function ops.withdraw(urls, sitemap, packed)
  urls = cjson.decode(urls)
  local skip = call('SMISMEMBER', P .. 'urls', unpack(urls))
  local removed = call('SREM', P .. 'urls', unpack(urls))
  if removed == 0 or not packed then return end
  for i = 1, #skip do skip[i] = 1 - skip[i] end
  announce(P, 'removed', sitemap, packed, removed, removed < #urls and table.concat(skip) or '')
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
