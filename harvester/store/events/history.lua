-- For scripts that announce events, and so add to a site's history. history.py describes its items.
-- @site HISTORY REBUILDS BATCHES
local HISTORY_MS = 30 * 86400 * 1000
local SPARE_REBUILDS = 10 -- items

-- `events` is an item without its sequence number.
local function remember(sequence, events)
  local is_rebuild = string.sub(events, 1, 8) == 'rebuild '
  local key = is_rebuild and REBUILDS or HISTORY
  call('LPUSH', key, sequence .. ' ' .. events)
  -- A rebuild takes one item for each of the site's batches, so this keeps all of the latest.
  if is_rebuild then call('LTRIM', key, 0, call('HLEN', BATCHES) + SPARE_REBUILDS) end
  while tonumber(string.match(call('LINDEX', key, -1), '%d+')) < (now - HISTORY_MS) * 1000 do call('RPOP', key) end
  call('PEXPIRE', key, HISTORY_MS) -- for a site that has no more events
end

-- Only the script knows which URLs are new. Hashing them in the worker would cost it for every URL that it reads.
local function remember_added(sequence, urls)
  local digests, sha1, cut = {}, redis.sha1hex, string.sub
  for i = 1, #urls do digests[i] = cut(sha1(urls[i]), 1, 12) end
  remember(sequence, 'added ' .. table.concat(digests))
end

