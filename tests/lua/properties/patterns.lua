-- Random patterns find what a model finds, which tries each way of matching in the order that the manual gives.

math.randomseed(11)

local function pick(list) return list[math.random(#list)] end

-- Each set is its spelling, and its members among the characters of the subjects.
local ALPHABET = { "a", "a", "b", "B", "1", " ", "(", ")" }
local SETS = {
  { "a", "a" }, { "b", "b" }, { ".", "abB1 ()" }, { "%a", "abB" }, { "%L", "B1 ()" }, { "%d", "1" }, { "%s", " " },
  { "%p", "()" }, { "%(", "(" }, { "[a-b]", "ab" }, { "[^a]", "bB1 ()" }, { "[%u%d]", "B1" }, { "[^%w]", " ()" },
}
local REPETITIONS = { [""] = { 1, 1 }, ["?"] = { 0, 1 }, ["*"] = { 0, 99 }, ["+"] = { 1, 99 }, ["-"] = { 0, 99 } }

local subject, captures

local function has(members, at) return at >= 1 and at <= #subject and members:find(subject:sub(at, at), 1, true) end

-- An item takes a position and the rest of the pattern, and gives where the whole match ends.
local function repeated(members, suffix)
  local least, most = table.unpack(REPETITIONS[suffix])
  return function(at, rest)
    local run = 0
    while run < most and has(members, at + run) do run = run + 1 end
    for tried = least, run do
      local stop = rest(at + (suffix == "-" and tried or run - tried + least))
      if stop then return stop end
    end
  end
end

local function balanced(at, rest)
  local depth = 0
  for stop = at, has("(", at) and #subject or 0 do
    depth = depth + (has("(", stop) and 1 or has(")", stop) and -1 or 0)
    if depth == 0 then return rest(stop + 1) end
  end
end

local function frontier(at, rest) return has("abB", at) and not has("abB", at - 1) and rest(at) end

-- Gives a pattern's text, its items, and its number of captures.
local function generate()
  local text, items, count, open, closed = {}, {}, 0, {}, {}
  local function add(spelling, item) text[#text + 1], items[#items + 1] = spelling, item end
  local function close()
    local number = table.remove(open)
    closed[#closed + 1] = number
    add(")", function(at, rest) captures[number] = subject:sub(captures[-number], at - 1) return rest(at) end)
  end
  for _ = 1, math.random(6) do
    local kind, number = math.random(14), count + 1
    if kind <= 2 then
      count, open[#open + 1] = number, number
      add("(", function(at, rest) captures[-number] = at return rest(at) end)
    elseif kind == 3 then
      count = number
      add("()", function(at, rest) captures[number] = at return rest(at) end)
    elseif kind == 4 then
      add("%b()", balanced)
    elseif kind == 5 then
      add("%f[%a]", frontier)
    elseif kind == 6 and #closed > 0 then
      local earlier = pick(closed)
      add("%" .. earlier, function(at, rest)
        local wanted = captures[earlier]
        return subject:sub(at, at + #wanted - 1) == wanted and rest(at + #wanted)
      end)
    end
    if kind <= 2 or kind > 6 then
      local set, suffix = pick(SETS), pick({ "", "", "?", "*", "+", "-" })
      add(set[1] .. suffix, repeated(set[2], suffix))
    end
    if #open > 0 and math.random(2) == 1 then close() end
  end
  while #open > 0 do close() end
  if math.random(5) == 1 then add("$", function(at, rest) return at > #subject and rest(at) end) end
  return table.concat(text), items, count
end

local function match_at(items, index, at)
  if index > #items then return at end
  return items[index](at, function(later) return match_at(items, index + 1, later) end)
end

local found = 0
for _ = 1, 1500 do
  local text, items, count = generate()
  local is_anchored = math.random(5) == 1
  local pattern = (is_anchored and "^" or "") .. text
  for _ = 1, 4 do
    subject, captures = "", {}
    for _ = 1, math.random(0, 12) do subject = subject .. pick(ALPHABET) end
    local first, expected = math.random(#subject // 3 + 1), {}
    for start = first, is_anchored and first or #subject + 1 do
      local stop = match_at(items, 1, start)
      if stop then
        found, expected = found + 1, { start, stop - 1, table.unpack(captures, 1, count) }
        break
      end
    end
    local actual = { subject:find(pattern, first) }
    assert(table.concat(actual, "|") == table.concat(expected, "|"), pattern .. " in " .. subject)

    -- `gsub` takes each match that does not end where the last one did.
    local pieces, at, last = {}, 1, nil
    repeat
      local stop = match_at(items, 1, at)
      if stop and stop ~= last then
        pieces[#pieces + 1], at, last = "<" .. subject:sub(at, stop - 1) .. ">", stop, stop
      else
        pieces[#pieces + 1], at = subject:sub(at, at), at + 1
      end
    until is_anchored or at > #subject + 1
    assert(subject:gsub(pattern, "<%0>") == table.concat(pieces) .. subject:sub(at), pattern .. " over " .. subject)
  end
end
assert(found > 1500)
