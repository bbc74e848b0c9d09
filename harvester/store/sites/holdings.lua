-- For scripts that read all of a site's batches' references at one instant.
-- @site URLS META FILES BATCHES LEFT UNJUDGED ROBOTS TASKS CHECKS

-- Gives what holdings.py reads. With `only_visited`, it gives no digests or origins, and the records of just the
-- files that the run has read, so that its cost does not grow with the site.
local function holdings(only_visited)
  local records, digests, origins = {}, {}, {}
  if only_visited then
    for _, file in ipairs(call('HKEYS', TASKS)) do
      table.insert(records, file)
      table.insert(records, call('HGET', FILES, file) or '{}')
    end
  else
    records, digests, origins = call('HGETALL', FILES), call('HKEYS', BATCHES), call('HKEYS', ROBOTS)
  end
  local counts = {call('SCARD', URLS), tonumber(call('HGET', META, 'entries')) or 0, call('HLEN', TASKS),
    call('ZCARD', CHECKS)}
  return {records, call('HVALS', LEFT), call('HVALS', UNJUDGED), digests, origins, counts}
end

