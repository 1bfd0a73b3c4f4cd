-- The os library.

local function fails(message, ...)
  local ok, err = pcall(...)
  assert(not ok and err:find(message, 1, true), err)
end

local function gives(expected, ...)
  local shown = table.pack(...)
  for i = 1, shown.n do shown[i] = tostring(shown[i]) end
  assert(table.concat(shown, "|") == expected, table.concat(shown, "|"))
end

local instant = 1709210096

gives("2024-02-29 12:34:56|Thu Feb 29 12:34:56 2024", os.date("!%Y-%m-%d %H:%M:%S", instant), os.date("!%c", instant))
gives("060 08 09 09 4 4 PM 12 +0000 % 24", os.date("!%j %U %V %W %u %w %p %I %z %% %Ey", instant))
gives("2020-W53|1969-12-31", os.date("!%G-W%V", 1609459200), os.date("!%F", -1))
local date = os.date("!*t", instant)
gives("2024|2|29|12|34|56|5|60|false", date.year, date.month, date.day, date.hour, date.min, date.sec, date.wday,
  date.yday, date.isdst)
assert(os.time(os.date("*t", instant)) == instant)

-- Fields out of range carry over, and the table is updated, through its metamethods too.
local fields = { year = 2023, month = 14, day = 31 }
os.time(fields)
gives("2024|3|2|12|62", fields.year, fields.month, fields.day, fields.hour, fields.yday)
local written = {}
os.time(setmetatable({}, {
  __index = function(_, key) return ({ year = 2001, month = 1, day = 32 })[key] end,
  __newindex = function(_, key, value) written[key] = value end,
}))
gives("2|1", written.month, written.day)

fails("field 'day' missing in date table", os.time, { year = 2000, month = 1 })
fails("field 'year' is not an integer", os.time, { year = "x" })
fails("field 'month' is out-of-bound", os.time, { year = 2000, month = 1 << 40, day = 1 })
fails("invalid conversion specifier '%Q'", os.date, "%Q")
fails("date result cannot be represented", os.date, "%Y", 1 << 60)

gives("5.0|float|integer", os.difftime(7, 2), math.type(os.clock()), math.type(os.time()))
gives("C|C|nil|nil", os.setlocale(), os.setlocale("C", "time"), os.setlocale("no such locale"), os.getenv("NO SUCH"))

local is_windows = package.config:sub(1, 1) == "\\"
local name = os.tmpname()
gives(tostring(not is_windows), os.rename(name, name) or false)
assert(io.open(name, "w")):close()
gives("true", os.rename(name, name .. ".moved"))
gives("nil|" .. name .. ": No such file or directory|2", os.remove(name))
assert(io.open(name, "w")):close()
gives(is_windows and "nil|File exists|17" or "true", os.rename(name, name .. ".moved"))
os.remove(name)
gives("true", os.remove(name .. ".moved"))

gives("true", os.execute())
gives("true|exit|0", os.execute("exit 0"))
gives("nil|exit|3", os.execute("exit 3"))
if not is_windows then gives("nil|signal|9", os.execute("kill -9 $$")) end
