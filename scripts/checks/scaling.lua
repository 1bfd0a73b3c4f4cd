-- Shows that cost grows with the job: runs each job at a tenth of its size and at its full size.
-- usage: perilune scripts/checks/scaling.lua [DIVISOR [PATTERN]]
-- DIVISOR makes every job that many times smaller. PATTERN chooses jobs by name.

local function lines(count, format)
  local parts = {}
  for i = 1, count do parts[i] = format:gsub("#", i) end
  return table.concat(parts, "\n")
end

local function run(source) return assert(load(source))() end

-- Each job gives what it holds at its end, so that this can be weighed.
local jobs = {
  { "a data file of 20 MB", 400000, function(size)
    return run("return {" .. lines(size, "{ id = #, name = 'item #', weight = #.5 },") .. "}")
  end },
  { "a chain of operators", 500000, function(size)
    local chunk = assert(load("local a = 1 return a" .. (" + a"):rep(size)))
    assert(chunk() == size + 1)
    return chunk
  end },
  { "one huge hot function", 20000, function(size)
    local hot = run("return function(a) " .. lines(size, "if a % 3 == 0 then a = a + # else a = a - 1 end") .. " end")
    for i = 1, 1500 do hot(i) end
    return hot
  end },
  { "one large compiled function", 1000, function(size)
    local hot = run("return function(a) " .. lines(size, "if a % 3 == 0 then a = a + # else a = a - 1 end") .. " end")
    for i = 1, 5000 do hot(i) end
    return hot
  end },
  { "small hot chunks", 100000, function(size)
    local chunks = {}
    for i = 1, size do
      chunks[i] = load("local sum = 0 for i = 1, 3000 do sum = sum + i % " .. i .. " end return sum")
      chunks[i]()
    end
    return chunks
  end },
  { "distinct field names", 1000000, function(size)
    local records = {}
    for i = 1, size, 100 do
      records[i] = run("return {" .. lines(100, "{ field" .. i .. "_# = # },") .. "}")
    end
    return records
  end },
  { "a queue", 5000000, function(size)
    local queue, head = {}, 1
    for tail = 1, size do
      queue[tail] = tail
      if tail % 10 ~= 0 then queue[head], head = nil, head + 1 end
    end
    return queue
  end },
  { "a chain of ephemerons", 1000000, function(size)
    local weak, keys = setmetatable({}, { __mode = "k" }), {}
    for i = 1, size + 1 do keys[i] = {} end
    for i = size, 1, -1 do weak[keys[i]] = keys[i + 1] end
    return { weak, keys[1] }
  end },
  { "keys chosen to collide", 300000, function(size)
    local map, padding = {}, ("x"):rep(50)
    for i = 1, size do
      map[i << 40], map[i * 0xFFFFF], map[1 + i * 2.0 ^ -52], map[padding .. i .. padding] = i, i, i, i
    end
    return map
  end },
}

local function measure(job, size)
  collectgarbage()
  local before, started = collectgarbage("count"), os.clock()
  local held = job(size)
  collectgarbage()
  return os.clock() - started, collectgarbage("count") - before, held
end

local divisor = tonumber(arg[1] or 1)
print(("%-28s %9s %8s %7s %9s %7s"):format("job", "size", "seconds", "ratio", "KiB", "ratio"))
for _, entry in ipairs(jobs) do
  local name, size, job = entry[1], entry[2] // divisor, entry[3]
  if name:find(arg[2] or "") then
    local small_time, small_memory = measure(job, size // 10)
    local time, memory = measure(job, size)
    local row = "%-28s %9d %8.2f %7.1f %9.0f %7.1f"
    print(row:format(name, size, time, time / small_time, memory, memory / small_memory))
  end
end
