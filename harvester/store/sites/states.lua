-- For scripts that keep the list of all sites, of those in each state, and of those that have each problem.
-- @fleet SITES LAST TOTALS NAMES PROBLEMS NEW COMPLETE PARTIAL FAILED NO_SITEMAP
local IN_STATE = {new = NEW, complete = COMPLETE, partial = PARTIAL, failed = FAILED, ['no-sitemap'] = NO_SITEMAP}
local RUNNING = 'inf' -- a site's due time while its scheduled run is active

-- NAMES has a line for each site, and may have more. The field `indexed` of TOTALS is '+' once it has every site's;
-- until then it is where listing.lua goes on.
local function name_line(site)
  return string.gsub(site, '^https?://', '') .. '\n'
end

local function register(site)
  if call('ZADD', SITES, 'NX', 0, site) == 0 then return end
  call('ZADD', NEW, 0, site)
  if call('APPEND', NAMES, name_line(site)) == #name_line(site) and call('ZCARD', SITES) == 1 then
    call('HSET', TOTALS, 'indexed', '+')
  end
end

-- A site's state, its URLs, when its last run ended, and its last sweep's problem codes. Those have commas between
-- them, and are '-' if there are none.
local function last(site)
  return string.match(call('HGET', LAST, site) or 'new 0 0 -', '(%S+) (%d+) (%d+) (%S*)')
end

-- Without `codes`, the site keeps those that it has.
local function record(site, state, urls, ended, codes)
  local last_state, last_urls, _, last_codes = last(site)
  call('ZREM', IN_STATE[last_state] or NEW, site)
  call('HINCRBY', TOTALS, 'urls', whole(urls - last_urls))
  codes = codes or last_codes
  if codes ~= last_codes then
    for code in string.gmatch(last_codes, '%w[^,]*') do call('ZREM', PROBLEMS, code .. ' ' .. site) end
    for code in string.gmatch(codes, '%w[^,]*') do call('ZADD', PROBLEMS, 0, code .. ' ' .. site) end
  end
  if state then
    call('ZADD', IN_STATE[state] or NEW, 0, site)
    call('HSET', LAST, site, state .. ' ' .. urls .. ' ' .. ended .. ' ' .. codes)
  end
end

-- A removed site's line stays in NAMES until most lines are such. Then it is begun anew.
local function unregister(site)
  record(site, nil, 0, 0, '-')
  call('HDEL', LAST, site)
  if call('ZREM', SITES, site) == 1 and call('HINCRBY', TOTALS, 'unregistered', 1) > call('ZCARD', SITES) then
    call('UNLINK', NAMES)
    call('HDEL', TOTALS, 'indexed', 'unregistered')
  end
end

