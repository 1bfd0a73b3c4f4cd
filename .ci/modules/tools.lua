-- Runs busted, luacheck and ldoc on `project`, each under the interpreter and the options that run this script.
local first = 0
while arg[first - 1] do first = first - 1 end
local folder, output = arg[0]:match("^(.*)/") .. "/project", os.tmpname()

local function run(command)
  local interpreter = "'" .. table.concat(arg, "' '", first, -1) .. "'"
  print(os.execute(string.format("cd '%s' && %s %s", folder, interpreter, command)))
end

os.remove(output)
run("/usr/bin/busted --output=TAP stack_spec.lua | sed 's/0x[0-9a-f]*//'")
-- Debian installs luacheck, which is plain Lua, for 5.1 alone.
run([[-e 'package.path = package.path .. ";/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua"' ]]
  .. "/usr/bin/luacheck --no-color --no-config --codes --std=min . /usr/share/lua/5.4/pl/path.lua")
run(string.format("/usr/bin/ldoc --quiet --dir %s stack.lua && grep -v 'Last updated' %s/index.html", output, output))
os.execute("rm -r " .. output)
