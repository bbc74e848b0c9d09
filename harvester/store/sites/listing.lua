-- Counts the sites that have each problem, and rebuilds the string of names that searches read.
-- @include states.lua

-- Gives a list of {code, sites}.
function ops.problems()
  local counts, from = {}, '-'
  while true do
    local member = call('ZRANGEBYLEX', PROBLEMS, from, '+', 'LIMIT', 0, 1)[1]
    if not member then return counts end
    local code = string.match(member, '%S+')
    from = '(' .. code .. '!'
    table.insert(counts, {code, call('ZLEXCOUNT', PROBLEMS, '[' .. code .. ' ', from)})
  end
end

-- Adds the next `most` sites to NAMES. Gives whether there were any left to add.
function ops.index(most)
  local from = call('HGET', TOTALS, 'indexed') or '-'
  if from == '+' then return false end
  local sites, lines = call('ZRANGEBYLEX', SITES, from, '+', 'LIMIT', 0, most), {}
  if #sites == 0 and from == '-' then return false end
  for i, site in ipairs(sites) do lines[i] = name_line(site) end
  call('APPEND', NAMES, table.concat(lines))
  call('HSET', TOTALS, 'indexed', #sites == tonumber(most) and '(' .. sites[#sites] or '+')
  return true
end

return ops[ARGV[1]](unpack(ARGV, 2))
