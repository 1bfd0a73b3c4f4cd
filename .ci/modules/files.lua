-- lfs, Penlight's paths and folders over it, lua-term and luasystem.
local dir, lfs, path = require "pl.dir", require "lfs", require "pl.path"

local root = os.tmpname()
assert(os.remove(root) and dir.makepath(root .. "/a b/deep") and lfs.chdir(root))
for _, name in ipairs { "one.txt", "a b/two.lua", "a b/deep/three.txt" } do
  local file <close> = assert(io.open(name, "w"))
  print(file:write(name) == file, lfs.lock(file, "w"), file:write("!") == file, lfs.unlock(file))
end

local found = dir.getallfiles(".", "*.txt")
table.sort(found)
for _, name in ipairs(found) do print(name, path.getsize(name), lfs.attributes(name).mode, path.isdir(name)) end
print(lfs.link("one.txt", "link", true), lfs.symlinkattributes("link", "target"), path.relpath(root .. "/a b"))
print(lfs.attributes("missing"))
print(pcall(lfs.dir, "missing"))

local closed = assert(io.open("one.txt"))
print(require "term".isatty(closed), closed:read("a"), closed:close(), pcall(lfs.lock, closed, "r"))
print(lfs.chdir("/"), dir.rmtree(root), path.exists(root))

local system = require "system"
local before = system.monotime()
system.sleep(0.01)
print(system.monotime() > before, math.type(system.gettime()))
