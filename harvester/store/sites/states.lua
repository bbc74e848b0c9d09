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

-- A site's state, its URLs, when its last run ended, and its problem codes. Those have commas between
-- them, and are '-' if there are none.
local function last(site)
  return string.match(call('HGET', LAST, site) or 'new 0 0 -', '(%S+) (%d+) (%d+) (%S*)')
end

local function move_between_lists(site, old_state, old_codes, state, codes)
  if state ~= old_state then
    call('ZREM', IN_STATE[old_state] or NEW, site)
    if state then call('ZADD', IN_STATE[state] or NEW, 0, site) end
  end
  if codes ~= old_codes then
    for code in string.gmatch(old_codes, '%w[^,]*') do call('ZREM', PROBLEMS, code .. ' ' .. site) end
    for code in string.gmatch(codes, '%w[^,]*') do call('ZADD', PROBLEMS, 0, code .. ' ' .. site) end
  end
end

-- `news` has the site's `urls`, and may have its `state`, its `codes`, and the time `at` which its last run ended.
-- News that is older than what is known, or is of a site that has been removed, is passed over.
local function record(site, news)
  local state, urls, ended, codes = last(site)
  if state == 'new' and not call('ZSCORE', SITES, site) then return end
  if tonumber(news.at or ended) < tonumber(ended) then return end
  if news.urls ~= tonumber(urls) then call('HINCRBY', TOTALS, 'urls', whole(news.urls - urls)) end
  move_between_lists(site, state, codes, news.state or state, news.codes or codes)
  local line = {news.state or state, whole(news.urls), whole(news.at or ended), news.codes or codes}
  call('HSET', LAST, site, table.concat(line, ' '))
end

-- A removed site's line stays in NAMES until most lines are such. Then it is begun anew.
local function unregister(site)
  local state, urls, _, codes = last(site)
  call('HINCRBY', TOTALS, 'urls', whole(0 - urls))
  move_between_lists(site, state, codes, nil, '-')
  call('HDEL', LAST, site)
  if call('ZREM', SITES, site) == 1 and call('HINCRBY', TOTALS, 'unregistered', 1) > call('ZCARD', SITES) then
    call('UNLINK', NAMES)
    call('HDEL', TOTALS, 'indexed', 'unregistered')
  end
end

