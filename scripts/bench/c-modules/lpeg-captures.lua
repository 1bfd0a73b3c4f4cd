-- Parses assignments into a syntax tree, with table, group, fold, function and match-time captures.
local lpeg = require "lpeg"
local C, Cf, Cg, Cmt, Ct, P, R, S, V = lpeg.C, lpeg.Cf, lpeg.Cg, lpeg.Cmt, lpeg.Ct, lpeg.P, lpeg.R, lpeg.S, lpeg.V

local KEYWORDS = { let = true, ["end"] = true }
local space = S " \n" ^ 0
local name = Cmt(R("az", "__") * R("az", "09", "__") ^ 0, function(_, _, word) return not KEYWORDS[word], word end)

local function token(pattern) return pattern * space end
local function binary(left, operator, right) return { operator = operator, left, right } end
local function chain(operand, operators) return Cf(operand * Cg(token(C(S(operators))) * operand) ^ 0, binary) end

local grammar = P {
  space * Ct(V "statement" ^ 0) * -1,
  statement = Ct(token "let" * Cg(token(name), "target") * token "=" * Cg(V "sum", "value") * token ";"),
  sum = chain(V "product", "+-"),
  product = chain(V "atom", "*/"),
  atom = token(R "09" ^ 1 / tonumber) + V "call" + token(name) + token "(" * V "sum" * token ")",
  call = Ct(Cg(token(name), "callee") * token "(" * V "sum" * (token "," * V "sum") ^ 0 * token ")"),
}

local lines = {}
for i = 1, 300 do
  lines[i] = string.format("let value_%d = (width + %d) * scale(height, %d - margin) / value_%d;", i, i, i * 7, i - 1)
end

local source, statements = table.concat(lines, "\n"), 0
for _ = 1, 400 do statements = statements + #grammar:match(source) end
print(statements)
