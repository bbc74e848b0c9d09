-- One site's run: which tasks wait, which are leased, and everything that a task may write.
-- KEYS[1] is the site's prefix. Its keys share that hash tag, and so a cluster's slot.
-- ARGV: operation, run id, task key, token, a lease's milliseconds, the time as RQ writes it, the site's name if the
-- queue and the stream are on this server, then the operation's own arguments.
local op, run, task, token, lease, stamp = unpack(ARGV, 1, 6)
local beside = ARGV[7] ~= '' and ARGV[7]
local P = KEYS[1]
local RUN, TASKS, WAITING, LEASED = P .. 'run', P .. 'tasks', P .. 'waiting', P .. 'leased'
local URLS, META, FILES, BATCHES = P .. 'urls', P .. 'meta', P .. 'files', P .. 'batches'
local FRESH, ROBOTS, RUNS, OUTBOX = P .. 'fresh', P .. 'robots', P .. 'runs', P .. 'outbox'

-- A leased task's holder is a worker's token, or one of these. A parked task waits for its host, and keeps its place
-- in the window, or the site's next task would only find the same host busy.
local QUEUED, PARKED = 'queued', 'parked'
local PARSING_BESIDE = 2 -- tasks that may parse while the window's others download

local id, holder, window = unpack(call('HMGET', RUN, 'id', 'holder ' .. task, 'window'))

local function number(field)
  return tonumber(call('HGET', RUN, field)) or 0
end

local function release(key, ...)
  call('ZREM', LEASED, key)
  call('HDEL', RUN, 'holder ' .. key, 'job ' .. key, 'parsing ' .. key, ...)
end

-- Takes back what has expired and fills the window. Enqueues the jobs; or gives, as JSON, what `enqueue` needs.
local function advance(offer_again, counts)
  local offers = {}
  local function offer(key, job)
    local again = job and true or false
    job = job or call('HINCRBY', RUN, 'jobs', 1)
    call('ZADD', LEASED, now + lease, key)
    call('HSET', RUN, 'holder ' .. key, QUEUED, 'job ' .. key, job)
    table.insert(offers, {key, job, again})
  end

  local leased, downloading, leases = 0, 0, call('ZRANGE', LEASED, 0, -1, 'WITHSCORES')
  for i = 1, #leases, 2 do
    local key, expired = leases[i], tonumber(leases[i + 1]) <= now
    local held_by, job, parsing = unpack(call('HMGET', RUN, 'holder ' .. key, 'job ' .. key, 'parsing ' .. key))
    local kept = true
    if held_by == QUEUED then
      if expired or offer_again then offer(key, job) end -- the job may have been lost on its way
    elseif expired then
      if held_by ~= PARKED then call('HINCRBY', RUN, 'deaths ' .. key, 1) end
      release(key)
      kept, parsing = key ~= 'finish', false -- the finish comes again once nothing else is left
      if kept then offer(key) end
    end
    if kept then leased, downloading = leased + 1, downloading + (parsing and 0 or 1) end
  end

  local room = math.min(window - downloading, window + PARSING_BESIDE - leased)
  local waiting = call('ZCARD', WAITING)
  local due = room > 0 and waiting > 0 and call('ZRANGEBYSCORE', WAITING, '-inf', now, 'LIMIT', 0, room) or {}
  for _, key in ipairs(due) do
    call('ZREM', WAITING, key)
    offer(key)
  end
  if leased + waiting == 0 then offer('finish') end

  local wake = tonumber(call('ZRANGE', LEASED, 0, 0, 'WITHSCORES')[2]) or now + lease
  if math.min(room, waiting) > #due then
    wake = math.min(wake, tonumber(call('ZRANGE', WAITING, 0, 0, 'WITHSCORES')[2]))
  end
  local state = {wake = math.max(0, wake - now), left = waiting + leased, offers = offers}
  if not beside then return cjson.encode(state) end
  enqueue(beside, run, stamp, state, counts)
  return 0
end

-- `tasks` is a JSON list of [key, task, whether it counts towards the site's limit]. A run takes each key once.
local function add(tasks)
  local unread = 0
  for _, new in ipairs(cjson.decode(tasks)) do
    local key, json, counts = unpack(new)
    if call('HEXISTS', TASKS, key) == 0 then
      if counts and call('HINCRBY', RUN, 'sitemaps', 1) > number('max_sitemaps') then
        unread = unread + 1
      else
        call('HSET', TASKS, key, json)
        call('ZADD', WAITING, call('HLEN', TASKS), key) -- long past, as a time: due at once, and in order
      end
    end
  end
  if unread > 0 and task ~= 'finish' then call('HINCRBY', RUN, 'unread', unread) end
end

-- These need no lease ------------------------------------------------------------------------------------------------

-- Begins the run, in place of the run `replaced` if that has announced no outcome. Else gives the run in the way.
function ops.open(plan, owner, replaced, per_host, max_sitemaps, max_urls, first_task)
  local current = call('HMGET', RUN, 'id', 'plan', 'owner', 'settling')
  if current[1] and current[1] ~= run and (current[1] ~= replaced or current[4]) then return {false, current} end
  if current[1] ~= run then
    call('HSETNX', META, 'sequence', 0)
    call('UNLINK', RUN, TASKS, WAITING, LEASED)
    call('HSET', RUN, 'id', run, 'plan', plan, 'owner', owner, 'began', now, 'size', call('SCARD', URLS),
      'window', per_host, 'max_sitemaps', max_sitemaps, 'max_urls', max_urls)
    add(first_task)
    window = per_host -- it was read before this run existed
  end
  return {advance(true), false}
end

function ops.advance()
  return advance()
end

function ops.join(owner)
  local owners = call('HGET', RUN, 'owner')
  if owners ~= '' and not string.find(owners, owner, 1, true) then call('HSET', RUN, 'owner', owners .. ' ' .. owner) end
  return advance(true)
end

function ops.claim()
  if holder ~= QUEUED and holder ~= token then return false end
  call('HSET', RUN, 'holder ' .. task, token)
  call('ZADD', LEASED, now + lease, task)
  return {
    call('HMGET', RUN, 'plan', 'deaths ' .. task, 'full', 'settling'), call('HGET', TASKS, task),
    call('HGET', FILES, task), call('HGET', META, 'home'), task == 'robots' and call('HGET', META, 'sources'),
  }
end

-- These are refused unless the token still holds the task -------------------------------------------------------------

function ops.renew()
  return call('ZADD', LEASED, now + lease, task)
end

function ops.downloaded()
  call('HSET', RUN, 'parsing ' .. task, 1)
  return advance()
end

function ops.defer(json, wait, parked)
  release(task)
  if json ~= '' then call('HSET', TASKS, task, json) end
  if parked == '1' then
    call('ZADD', LEASED, now + wait, task)
    call('HSET', RUN, 'holder ' .. task, PARKED)
  elseif task ~= 'finish' then
    call('ZADD', WAITING, now + wait, task)
  end
  return advance()
end

-- Gives the number of other tasks left, which is the same if the call is repeated.
function ops.add(tasks)
  add(tasks)
  return call('ZCARD', WAITING) + call('ZCARD', LEASED) - 1
end

function ops.commit(record, home, tasks, counts)
  if record ~= '' then call('HSET', FILES, task, record) end
  if home ~= '' then call('HSET', META, 'home', home) end
  add(tasks)
  release(task, 'deaths ' .. task)
  return advance(false, counts)
end

function ops.keep_robots(origin, copy)
  return call('HSET', ROBOTS, origin, copy)
end

-- Stores a batch, adds its URLs and announces the new ones, all at once. Gives {whether the outbox holds events}; or,
-- if the site has no room for them, stores nothing and gives {the room left, a 1 for each URL that it already has}.
-- Each URL ends with a zero byte, which Lua reads faster than JSON.
function ops.keep(digest, part, sitemap, packed, entries, urls)
  urls = {struct.unpack(string.rep('s', entries), urls)}
  urls[#urls] = nil -- where the reading stopped
  local known, new = call('SMISMEMBER', URLS, unpack(urls)), urls
  if math.max(unpack(known)) == 1 then
    new = {}
    for i = 1, #urls do
      if known[i] == 0 then new[#new + 1] = urls[i] end
      known[i] = known[i] == 0 and '0' or '1' -- Lua is slow to print numbers
    end
  end
  local room = math.max(0, number('max_urls') - call('SCARD', URLS))
  if #new > room then
    call('HSET', RUN, 'full', 1)
    return {room, table.concat(known)}
  end
  call('HSETNX', BATCHES, digest, packed)
  call('HSETNX', FRESH, digest, part)
  if #new > 0 then
    call('SADD', URLS, unpack(new))
    announce(P, 'added', sitemap, packed, #new, #new < #urls and table.concat(known) or '', beside)
    call('HINCRBY', RUN, 'added', #new)
  end
  return {call('EXISTS', OUTBOX)}
end

-- Stores a batch of URLs whose removal waits. They are in the set already.
function ops.keep_waiting(digest, packed)
  return call('HSETNX', BATCHES, digest, packed)
end

-- Announces what changed or was removed in the batch `source`, once however often the finish is repeated.
function ops.settle(change, source, sitemap, packed, events, removed)
  if call('HSETNX', RUN, change .. ' ' .. source, 1) == 0 then return 0 end
  call('HSET', RUN, 'settling', 1)
  if removed ~= '' then
    events = withdraw(P, removed, sitemap, packed)
  else
    announce(P, change, sitemap, packed, events, '')
  end
  return call('HINCRBY', RUN, change, events)
end

function ops.totals()
  local counts = {call('SCARD', URLS), number('added'), number('changed'), number('removed')}
  return {now - number('began'), number('size'), number('unread'), counts}
end

-- Ends the run. With no `settled` the site stays as it stands, for the next run to settle.
function ops.close(summary, settled, sources, doubted, garbage)
  if settled ~= '' then
    call('HSET', META, 'settled', settled, 'sources', sources, 'doubted', doubted)
    call('UNLINK', FRESH)
    for key, fields in pairs(cjson.decode(garbage)) do delete_fields(P .. key, fields) end
  end
  call('LPUSH', RUNS, run .. ' ' .. string.format('%.0f', now) .. ' ' .. summary)
  call('LTRIM', RUNS, 0, 9)
  call('UNLINK', RUN, TASKS, WAITING, LEASED)
  return {now, call('EXISTS', OUTBOX)}
end

if op ~= 'open' then
  if id ~= run or (task ~= '' and op ~= 'claim' and holder ~= token) then return false end
  if op ~= 'keep' then even_if_full() end
end
return ops[op](unpack(ARGV, 8))
