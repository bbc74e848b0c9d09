-- For scripts that tell the fleet what has become of a run. That is an `update`, a table with:
--   site, run   the run
--   jobs        a list of {task, number, is_repeat} to enqueue
--   wake, left  the milliseconds until the run next needs seeing to, and how many tasks it has left
--   is_new      set if the run has just begun; `registers` is set too if its site may be new
--   slots       {limits, leave, enter}: slots to free and, if they are to be had, to take again for the next request
--   ending      set if the run is over: see `conclude`
-- A site's script applies its update itself if it shares the queue's server. Otherwise its caller carries it over.
-- @include jobs.lua
-- @include hosts.lua
-- @include ../sites/states.lua
-- @include ../sites/due.lua
-- @fleet ACTIVE BACKLOG FAILURES COUNTERS

-- Files an ended run, once. `ending` may have:
--   due, failures        for a scheduled run, when the site's next one is due, and how many in a row have failed
--   wait                 the least milliseconds until that run
--   urls, at             the size of the site's set, and the time
--   state, codes         the site's state and problem codes, if they may have changed
--   counts               amounts for the metrics
local function conclude(site, run, ending)
  local member = run .. ' ' .. site
  if call('ZREM', ACTIVE, member) == 0 then return end
  call('HDEL', BACKLOG, member)
  -- The site's due time is infinite while its scheduled run is active, unless a change of options has made it due.
  if ending.due then call('ZADD', due_key(site), 'XX', 'LT', math.max(ending.due, now + (ending.wait or 0)), site) end
  if ending.failures and call('ZSCORE', due_key(site), site) then call('HSET', FAILURES, site, ending.failures) end
  if ending.counts then count(COUNTERS, ending.counts) end
  if ending.urls then record(site, ending) end
end

local function mark_active(update, is_in_order)
  local member, wake_at = update.run .. ' ' .. update.site, now + update.wake
  if update.is_new then
    call('ZADD', ACTIVE, wake_at, member)
    if update.registers then register(update.site) end
  elseif is_in_order then
    call('ZADD', ACTIVE, 'XX', wake_at, member)
  elseif call('ZSCORE', ACTIVE, member) then
    -- An update that was carried over may arrive after a later one, so it can only bring the time forward.
    call('ZADD', ACTIVE, 'LT', wake_at, member)
  else
    return
  end
  if update.left > 1 then
    call('HSET', BACKLOG, member, update.left)
  elseif not update.is_new then
    call('HDEL', BACKLOG, member)
  end
end

-- Gives the waiters that are `woken`, as their turn for a slot has come; or else whether `slots.enter` was granted, as
-- `has_slots` and `silences`.
local function apply(update, is_in_order)
  local applied, slots = {}, update.slots
  if slots then
    local woken = leave(slots.limits, slots.leave)
    if #woken > 0 then
      applied.woken = woken
    elseif slots.enter then
      local outcome, _, silences = enter(slots.limits, slots.enter)
      if outcome == 'taken' then applied.has_slots, applied.silences = true, silences end
    end
  end
  if update.ending then
    conclude(update.site, update.run, update.ending)
  elseif update.wake then
    mark_active(update, is_in_order)
  end
  for _, job in ipairs(update.jobs or {}) do
    local id = update.run .. '-' .. job.number
    if not (job.is_repeat and call('LPOS', QUEUE, id)) then
      enqueue(id, 'read', {update.site, update.run, job.task}, update.stamp)
    end
  end
  return applied
end

