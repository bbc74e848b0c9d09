-- For scripts that change what --verify remembers of a site's pages. pages.py describes the keys.
-- @site META PAGES CHECKS QUEUED_PAGES

-- The first byte of a page's state is odd if it has a fingerprint.
local function fingerprints_in(state)
  return state and state ~= '' and string.byte(state) % 2 or 0
end

-- Each update has a page's `key`, and may have its new `state`, which deletes it if empty. With an `event`, the page is
-- queued for a check at the score `held_at`, unless it has an earlier one. Without, it leaves the queue.
local function update_pages(updates)
  local gained = 0
  for _, page in ipairs(updates) do
    local key, state = ARGV[page.key], page.state and ARGV[page.state]
    if state then
      gained = gained + fingerprints_in(state) - fingerprints_in(call('HGET', PAGES, key))
      if state == '' then call('HDEL', PAGES, key) else call('HSET', PAGES, key, state) end
    end
    if page.event then
      call('HSET', QUEUED_PAGES, key, ARGV[page.event])
      call('ZADD', CHECKS, 'LT', page.held_at, key)
    else
      call('HDEL', QUEUED_PAGES, key)
      call('ZREM', CHECKS, key)
    end
  end
  call('HINCRBY', META, 'fingerprints', gained)
end

