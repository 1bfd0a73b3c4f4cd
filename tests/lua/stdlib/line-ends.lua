-- On Windows, a file that is not opened as binary has CRLF where a script sees LF. Elsewhere nothing is translated.
local is_windows = package.config:sub(1, 1) == "\\"
local name = os.tmpname()

local function put(mode, text) assert(io.open(name, mode)):write(text):close() end
local function get(mode)
  local file <close> = assert(io.open(name, mode))
  return file:read("a")
end
local function as_read(raw) return is_windows and raw:gsub("\r\n", "\n") or raw end

put("w", "one\ntwo\r\n")
assert(get("rb") == (is_windows and "one\r\ntwo\r\r\n" or "one\ntwo\r\n"))
assert(get("r") == "one\ntwo\r\n")

-- Each kind of line end meets the end of the buffer in turn.
for padding = 16380, 16385 do
  local raw = ("x"):rep(padding) .. "\r\n\r\r\na\rb\n\26\r"
  put("wb", raw)
  assert(get("rb") == raw and get("r") == as_read(raw))
end

put("wb", "first\r\n12\r\n\r\nlast\r")
for _, buffering in ipairs { "full", "no" } do
  local file <close> = assert(io.open(name))
  file:setvbuf(buffering)
  assert(file:read(2) == "fi" and file:seek() == 2)
  assert(file:read("L") == as_read("rst\r\n") and file:seek() == 7)
  assert(file:read("n") == 12 and file:seek() == 9)
  assert(file:read("a") == as_read("\r\n\r\nlast\r") and file:seek() == 18)
end

local lines = {}
for line in io.lines(name) do lines[#lines + 1] = line end
assert(table.concat(lines, "|") == (is_windows and "first|12||last\r" or "first\r|12\r|\r|last\r"))

do
  local file <close> = assert(io.open(name, "r+"))
  file:read("l")
  file:write("34")
end
assert(get("rb") == "first\r\n34\r\n\r\nlast\r")
os.remove(name)

do
  local scratch <close> = io.tmpfile()
  assert(scratch:write("a\n"):seek() == 2)
end

local function echo(mode)
  local pipe <close> = assert(io.popen("echo text", mode))
  return pipe:read("a")
end
assert(echo("r") == "text\n")
assert(is_windows and echo("rb") == "text\r\n" or not is_windows and not pcall(echo, "rb"))
