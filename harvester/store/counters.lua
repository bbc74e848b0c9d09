-- @fleet COUNTERS
function ops.add(amounts)
  even_if_full()
  count(COUNTERS, cjson.decode(amounts))
end

return ops[ARGV[1]](ARGV[2])
