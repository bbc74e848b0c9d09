-- For scripts that ask which other sites may hold a URL. shared.py explains why.
-- @fleet SITES HOLDERS RELAYED

-- The other sites that may hold URLs of the origins, each with the last sequence number that it published.
-- An origin's twins, with the other scheme or `www.`, count whether or not HOLDERS lists them.
local function holders(site, origins)
  local others = {}
  for _, origin in ipairs(origins) do
    local host = string.gsub(string.gsub(origin, '^https?://', ''), '^www%.', '')
    for _, twin in ipairs({'http://', 'https://', 'http://www.', 'https://www.'}) do
      if call('ZSCORE', SITES, twin .. host) then others[twin .. host] = true end
    end
    for _, member in ipairs(call('ZRANGEBYLEX', HOLDERS, '[' .. origin .. ' ', '(' .. origin .. '!')) do
      others[string.sub(member, #origin + 2)] = true
    end
  end
  others[site] = nil
  for other in pairs(others) do others[other] = call('HGET', RELAYED, other) or '' end
  return others
end

-- Whether none of them has published since the caller asked. `witness` is JSON: [the origins, what `holders` gave].
local function holders_stand(site, witness)
  local origins, known = unpack(cjson.decode(witness))
  for other, sequence in pairs(holders(site, origins)) do
    if known[other] ~= sequence then return false end
  end
  return true
end

