-- Each loop runs on lists, where it is vectorised, and on proxies for copies of them, where it cannot be.
local loops = {
  float = {
    "for i = 1, n do a[i] = a[i] + k * b[i] end",
    "for i = n, 1, -1 do a[i] = (b[i] - k) / a[i] end",
    "for i = 1, n do a[i + d] = math.sqrt(math.abs(b[i])) - -a[i] end",
    "for i = n, 1, -1 do a[i + d] = b[i] * 0.5 + b[i + 1] end",
    "for i = 2, n do a[i] = (b[i - 1] + b[i] + b[i + 1]) * k end",
    "for i = 1, n do a[i] = a[i + 1] end",
    "for i = 1, n do a[i + 2] = a[i] * k end",
    "for i = 1, n do a[i] = a[i] / b[d + 20] end",
    "for i = 1, n do a[i], b[i + d] = b[i + d], a[i] end",
    "for i = 1, n do a[i] = 1 b[i + d] = b[i + d] * 2 end",
    "for i = 1, n do a[i] = math.max(math.min(b[i], 4.5), a[i + d]) end",
    "for i = 0, n do a[i] = k * 2 end",
    "for i, v in ipairs(b) do a[i] = v * v end",
    "local i, j = 1, d + 1 while i < n do a[j] = b[i] + k i, j = i + 1, j + 1 end return i, j",
    "local last for i = 1, n do last = b[i] * k a[i] = last end return last",
  },
  integer = {
    "local s = d for i = 1, n do s = s + a[i] - b[i + d] end return s",
    "local s = 0 for _, v in ipairs(a) do s = (v & 0xFF) + s end return s",
    "for i = 1, n do a[i] = (a[i] << 3 | b[i] >> 61) ~ k end",
    "local s, count = 0, 0 for i = n, 1, -1 do a[i] = b[i] - k s, count = s + a[i], count + 3 end return s, count",
    "for i = n, d, -1 do a[i] = math.max(a[i], b[i - d] + k) b[i] = math.min(b[i], k) end",
    "for i = 1, n do a[i + d] = false b[i] = true end",
  },
}
local values = {
  float = function(i) return i % 29 == 0 and 1 / 0 or i % 31 == 0 and -0.0 or i * 0.37 - 9 end,
  integer = function(i) return i * 0x1F3D5B79A3C5E7 end,
}

local function list(value, salt, odd)
  local items = {}
  for i = 0, 90 do items[i] = value(i + salt) end
  items[odd] = 7
  return items
end

local function proxy(items)
  return setmetatable({}, {__index = items, __newindex = items})
end

local function describe(a, b, ...)
  local parts = {tostring((...)), string.format("%q %q", select(2, ...), select(3, ...))}
  for i = 0, 90 do parts[#parts + 1] = string.format("%q %q", a[i], b[i]) end
  return table.concat(parts, " ")
end

for kind, sources in pairs(loops) do
  local value = values[kind]
  for _, source in ipairs(sources) do
    source = "local a, b, n, k, d = ... " .. source
    local fast, slow = load(source), load(source)
    local function run(loop, wrap, n, d, is_shared, odd)
      local a = list(value, 1, odd)
      local b = is_shared and a or list(value, 5, -1)
      local is_ok, first, second = pcall(loop, wrap(a), wrap(b), n, value(3), d)
      return describe(a, b, is_ok, is_ok and first, second)
    end
    local function same(items) return items end
    for _ = 1, 1500 do fast(list(value, 1, -1), list(value, 5, -1), 80, value(3), 0) end
    for _, odd in ipairs {-1, 41} do
      for _, n in ipairs {15, 16, 17, 18, 19, 83} do
        for d = 0, 5 do
          for _, is_shared in ipairs {false, true} do
            assert(run(fast, same, n, d, is_shared, odd) == run(slow, proxy, n, d, is_shared, odd), source)
          end
        end
      end
    end
  end
end
