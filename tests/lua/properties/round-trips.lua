-- What `string.pack`, `string.format` and `tostring` write of random values reads back as those values.

math.randomseed(13)

local function pick(list) return list[math.random(#list)] end
local function signed(bytes) return math.random(0) // (1 << math.random(math.max(64 - 8 * bytes, 0), 62)) end

local function float()
  local value = string.unpack("d", string.pack("i8", math.random(0)))
  return value == value and math.random(2) == 1 and value or signed(4) / pick({ 1, 3, 10, 1024, 1e9 })
end

local function text(length, lowest)
  local bytes = {}
  for index = 1, length do bytes[index] = math.max(lowest, pick({ math.random(0, 255), 0, 10, 13, 34, 49, 92 })) end
  return string.char(table.unpack(bytes))
end

-- Each gives an option, a value for it, its size, and the size that it is aligned by.
local OPTIONS = {
  function(size) return "i" .. size, signed(size), size, size end,
  function(size) return "I" .. size, math.random(0) >> math.max(64 - 8 * size, 0), size, size end,
  function() return "d", float(), 8, 8 end,
  function() return "f", signed(3) / 64, 4, 4 end,
  function(size) return "c" .. size, text(size, 0), size, 1 end,
  function(size) return "s" .. size, text(5, 0), size + 5, size end,
  function(size) return "z", text(size, 1), size + 1, 1 end,
}

for _ = 1, 1000 do
  local alignment = pick({ 1, 1, 2, 4, 8, 16 })
  local format, values, total = "!" .. alignment, {}, 0
  for index = 1, math.random(6) do
    local option, value, size, natural = pick(OPTIONS)(alignment == 1 and math.random(16) or 1 << math.random(0, 4))
    format, values[index] = format .. pick({ "", " ", "<", ">" }) .. option, value
    total = total + -total % math.min(natural, alignment) + size
  end
  local packed = format:pack(table.unpack(values))
  local unpacked = { format:unpack(packed) }
  assert(#packed == total and table.remove(unpacked) == total + 1 and #unpacked == #values, format)
  for index, value in ipairs(values) do assert(unpacked[index] == value, format) end
  assert(format:find("[sz]") or format:packsize() == total, format)
  assert(not pcall(string.unpack, format, packed:sub(1, -2)), format)
end

local function is_same(left, right) return left == right and math.type(left) == math.type(right) end

for _ = 1, 1000 do
  local integer, real = signed(8), float()
  for _, value in ipairs({ integer, real, text(math.random(0, 12), 0) }) do
    assert(is_same(load(("return %q"):format(value))(), value))
  end
  assert(is_same(tonumber(tostring(integer)), integer) and is_same(tonumber(("%#x"):format(integer)), integer))
  assert(tonumber(("%o"):format(integer), 8) == integer and math.tointeger(integer // 2048 + 0.0) == integer // 2048)
  for _, format in ipairs({ "%a", "%.16e", "%#.17g", "%30.20E" }) do
    assert(is_same(tonumber(format:format(real)), real), format)
  end
  local shown = tostring(real)
  assert(math.type(tonumber(shown)) == "float" and tonumber(shown) == tonumber(("%.13e"):format(real)), shown)
end
