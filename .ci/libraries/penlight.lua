-- Penlight's modules that need no C. Each exercise runs until it is hot, and must answer the same every time.
local array2d, class, comprehension = require "pl.array2d", require "pl.class", require "pl.comprehension"
local config, data, func, lexer = require "pl.config", require "pl.data", require "pl.func", require "pl.lexer"
local List, OrderedMap, Set = require "pl.List", require "pl.OrderedMap", require "pl.Set"
local permute, pretty, seq, sip = require "pl.permute", require "pl.pretty", require "pl.seq", require "pl.sip"
local stringio, stringx, tablex = require "pl.stringio", require "pl.stringx", require "pl.tablex"
local template, url, utils, xml = require "pl.template", require "pl.url", require "pl.utils", require "pl.xml"

local function exercise(name, body)
  local first = pretty.write({ body() }, "")
  for _ = 1, 200 do assert(pretty.write({ body() }, "") == first, name) end
  print(name, first)
end

exercise("containers", function()
  local list = List.range(1, 12):map("*", 3):filter(function(n) return n % 2 == 0 end):reverse()
  local ordered = OrderedMap { { z = 1 }, { a = 2 } }
  ordered:set("m", 3)
  local shared = Set.values(Set { 1, 2, 3, 4 } * Set { 3, 4, 5 } + Set { 9 })
  return tostring(list), list:slice(2, -2):reduce "+", tostring(ordered), tostring(List(shared):sort())
end)

exercise("classes", function()
  local Body = class()
  function Body:_init(name) self.name = name end
  function Body:__tostring() return "body " .. self.name end
  local Moon = class(Body)
  function Moon:_init(name, planet)
    self:super(name)
    self.planet = planet
  end
  local moon = Moon("Io", "Jupiter")
  return tostring(moon), moon:is_a(Body), Moon:class_of(Body "Sun"), moon.planet
end)

exercise("tables", function()
  local original = { 1, { 2, { x = 3.5 } }, key = "value" }
  local grid = array2d.new(3, 3, function(row, column) return row * column end)
  return tablex.deepcompare(original, tablex.deepcopy(original)), tablex.zip({ 1, 2 }, { "a", "b" }),
    array2d.reduce_rows("+", grid), permute.order_table { 1, 2, 3 }, pretty.read(pretty.write(original))
end)

exercise("strings", function()
  local fields = {}
  sip.match("$v is $i km from $q", "Io is 421700 km from 'the planet'", fields)
  return stringx.split("a, b,,c", ","), stringx.title "low lunar orbit", stringx.center("x", 7, "*"),
    stringx.wrap("the point of an orbit that is nearest to the Moon", 16), url.quote "a b/\u{e9}", fields,
    utils.quote_arg "it's"
end)

exercise("generated code", function()
  return comprehension.new() "x * y for x = 1, 4 for y = 1, x if (x + y) % 2 == 0" (),
    tablex.map(func.I(func._1 * func._1 + 1), { 1, 2, 3 }), utils.string_lambda "|a, b| a .. b" ("x", 1),
    (template.substitute("# for i = 1, n do\nrow $(i * 1.5)\n# end\n", { n = 3 }))
end)

exercise("parsers", function()
  local tokens = List()
  for kind, text in lexer.lua "for i = 0x10, 1e3 do s = s .. [[x]] end" do tokens:append(kind .. ":" .. text) end
  local rows = data.read(stringio.open "name,radius\nIo,1821.6\nEuropa,1560.8\nTitan,2574.7\n")
  local page = xml.parse("<moons><moon size='big'>Titan &amp; co</moon><moon/></moons>", false, true)
  return tokens:concat " ", seq.copy(rows:select "name where radius > 1600"), tostring(page),
    config.read(stringio.open "[orbit]\nheight = 110\nnames = a, b\n")
end)

exercise("errors", function()
  return select(2, pcall(stringx.split, 5)), select(2, pretty.read "{ f = function() end }"),
    select(2, pcall(List.range(1, 3).map, List { 1, {} }, "+", 1))
end)
