-- Files and pipes.

local function fails(message, ...)
  local ok, err = pcall(...)
  assert(not ok and err:find(message, 1, true), err)
end

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

local is_windows = package.config:sub(1, 1) == "\\"
local name = os.tmpname()

local function contents()
  local file <close> = assert(io.open(name))
  return file:read("a")
end

local file = assert(io.open(name, "w"))
assert(file:write("one\n", 2, " ", 0.5, " ", 3.0, " 0x10 1e\n\nlast") == file)
gives("", contents())
gives("nil|Bad file descriptor|9", file:read())
gives("file|true|closed file|file (closed)|nil", io.type(file), file:close(), io.type(file), file, io.type(1))
fails("attempt to use a closed file", file.read, file)

file = assert(io.open(name))
gives("one|2|0.5|3|16|nil", file:read("l", "n", "n", "n", "n", "n", "l"))
gives("\n|||la|st|", file:read("L", "l", 0, 2, "a", "a"))
gives("nil|nil|nil", file:read(0), file:read(1), file:read())
gives("1|n|2|e", file:seek("set", 1), file:read(1), file:seek(), file:read(1))
gives("nil|Bad file descriptor|9", file:write("x"))
gives("nil|Invalid argument|22", file:seek("set", -1))
fails("invalid format", file.read, file, "x")
file:close()

-- Reads and writes share one position, and appending ignores it.
file = assert(io.open(name, "w+"))
file:write("abcdef"):seek("set")
gives("ab", file:read(2))
gives("e", file:write("XY"):read(1))
file:close()
file = assert(io.open(name, "a+"))
gives("a", file:read(1))
file:write("!"):close()
gives("abXYef!", contents())

file = assert(io.open(name, "w"))
file:setvbuf("line")
file:write("a\n", "b")
gives("a\n", contents())
file:setvbuf("no")
file:write("c")
gives("a\nbc", contents())
file:close()

local long = ("x"):rep(100000)
io.output(name)
io.write(long, "\n", long)
io.close()
fails("default output file is closed", io.write, "x")
io.output(io.stdout)
local count, lines, _, _, opened = 0, io.lines(name)
for line in lines do
  assert(line == long)
  count = count + 1
end
gives("2|closed file", count, io.type(opened))
fails("file is already closed", lines)
for first, second in io.lines(name, 1, 200000) do assert(first == "x" and #second == 200000) end

-- A file that is collected is flushed.
assert(io.open(name, "w")):write("collected")
collectgarbage()
gives("collected", contents())

local pipe = assert(io.popen((is_windows and "more > " or "cat > ") .. name, "w"))
gives("true|exit|0", pipe:write("piped\n"):close())
pipe = assert(io.popen((is_windows and "type %s& exit 2" or "cat %s; exit 2"):format(name)))
gives("piped|nil|exit|2", pipe:read("l"), pipe:close())

os.remove(name)
gives("nil|" .. name .. ": No such file or directory|2", io.open(name))
fails("No such file or directory", io.lines, name)
fails("invalid mode", io.open, name, "rw")
gives("nil|cannot close standard file", io.stdout:close())

file = io.tmpfile()
file:write("scratch"):seek("set")
gives("scratch|true", file:read("a"), file:close())

-- Chunks from files.
do
  local chunk = os.tmpname()
  assert(io.open(chunk, "w")):write("\xEF\xBB\xBF#!lua\nreturn debug.getinfo(1, 'l').currentline, ..."):close()
  gives("2", dofile(chunk))
  gives("2|argument", loadfile(chunk)("argument"))
  os.remove(chunk)
  fails("cannot open " .. chunk, dofile, chunk)
  assert(select(2, loadfile(chunk)):find("No such file"))
end
