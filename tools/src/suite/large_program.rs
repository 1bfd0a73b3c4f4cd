//! A program of about 50,000 lines in which nothing is hot, so that its time is that of loading and first calls.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

const MODULES: u64 = 1500;

/// One module, in which `@` stands for its number. It returns three times that number, plus 12.
const MODULE: &str = r#"
modules[@] = function()
  local Store@ = {}
  Store@.__index = Store@
  local defaults = { title = "store number @", limit = @, tags = { "first", "second", "tag @" }, strict = true }

  function Store@.new(options)
    local self = setmetatable({ items = {}, total_@ = 0 }, Store@)
    self.limit = options and options.limit or defaults.limit
    return self
  end

  function Store@:add(name, amount)
    if type(name) ~= "string" then
      error(("store @: bad name of type %s"):format(type(name)), 2)
    elseif amount < 0 or amount > self.limit then
      return nil, "amount " .. amount .. " is out of range for " .. defaults.title
    end
    self.items[#self.items + 1] = { name = name, amount = amount }
    self.total_@ = self.total_@ + amount
    return self
  end

  function Store@:describe(separator)
    local names = {}
    for index, item in ipairs(self.items) do
      names[index] = item.name:sub(1, 3):upper()
    end
    return table.concat(names, separator)
  end

  local store = Store@.new()
  for _, tag in ipairs(defaults.tags) do assert(store:add(tag, @)) end
  return store.total_@ + #store:describe(",") + (store:add("refused", -1) and 0 or 1)
end
"#;

/// Writes the program, and gives what it must print.
pub fn write(path: &Path) -> io::Result<String> {
    let mut file = BufWriter::new(File::create(path)?);
    writeln!(file, "local modules = {{}}")?;
    for number in 1..=MODULES {
        file.write_all(MODULE.replace('@', &number.to_string()).as_bytes())?;
    }
    writeln!(file, "local sum = 0\nfor _, module in ipairs(modules) do sum = sum + module() end\nprint(sum)")?;
    file.flush()?;
    Ok(format!("{}\n", (1..=MODULES).map(|number| 3 * number + 12).sum::<u64>()))
}
