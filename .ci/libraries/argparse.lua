-- argparse: a parser with commands, its help and completions, and good and bad command lines.
local argparse = require "argparse"

local function new_parser()
  local parser = argparse("tide", "Predicts tides."):epilog("Times are local."):command_target("command")
  parser:flag("-v --verbose", "Say more."):count("0-3")
  parser:option("-u --units", "Units of height.", "metres"):choices { "metres", "feet" }
  parser:mutex(parser:flag "--colour", parser:flag "--plain")
  local predict = parser:command("predict p", "Predict for some ports.")
  predict:argument("ports", "Where."):args "+"
  predict:option("-d --days", "How far ahead.", "1", tonumber)
  parser:command("list", "List the ports."):option("--near"):args(2):convert(tonumber)
  return parser
end

local function describe(result)
  local fields = {}
  for key, value in pairs(result) do
    fields[#fields + 1] = key .. "=" .. (type(value) == "table" and table.concat(value, ",") or tostring(value))
  end
  table.sort(fields)
  return table.concat(fields, " ")
end

local LINES = {
  "predict brest cork -d3", "-vvv --units=feet p -- -odd", "list --near 51.5 8 --plain", "", "predict", "lisst",
  "predict brest --days soon", "--colour --plain list", "-u yards list", "--verbos list", "list --near 1",
}
for round = 1, 60 do
  for _, line in ipairs(LINES) do
    local words = {}
    for word in line:gmatch "%S+" do words[#words + 1] = word end
    local ok, result = new_parser():pparse(words)
    if round % 30 == 0 then print(line, ok, ok and describe(result) or result) end
  end
end
print(new_parser():get_help())
print(new_parser():get_zsh_complete())
