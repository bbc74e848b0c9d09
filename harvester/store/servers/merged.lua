-- For scripts whose calls a busy worker merges. Redis builds all of a script's functions anew each time that it runs
-- it, which costs more than a small call's own work.
--
-- A merged call's ARGV is 'merged' and then, for each call: its first key, the number of its arguments, and those.
-- Its reply has each call's reply or error. One call's error does not stop the others.
local function for_each_call(do_call)
  if ARGV[1] ~= 'merged' then return do_call() end
  local all, at, replies = ARGV, 2, {}
  while all[at] do
    local last = at + 1 + all[at + 1]
    use_keys_like(all[at])
    ARGV = {unpack(all, at + 2, last)}
    local succeeded, reply = pcall(do_call)
    if not succeeded then reply = {err = type(reply) == 'table' and reply.err or reply} end
    replies[#replies + 1], at = reply or false, last + 1
  end
  return replies
end
