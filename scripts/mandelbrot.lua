-- Draws the Mandelbrot set, and says how fast that went. Compare `-jit` with `-no-jit`.
local COLUMNS, ROWS, SAMPLES, LIMIT = 78, 27, 6, 1500
local SHADES = " .,:;-=+*#%@"

-- Every operation makes a new table, which the JIT is free to leave out.
local Complex = {}

local function complex(re, im) return setmetatable({ re = re, im = im }, Complex) end

function Complex.__add(a, b) return complex(a.re + b.re, a.im + b.im) end
function Complex.__mul(a, b) return complex(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re) end

local function steps_to_escape(c)
  local z = c
  for step = 1, LIMIT do
    if z.re * z.re + z.im * z.im > 4 then return step end
    z = z * z + c
  end
  return LIMIT
end

local started, steps = os.clock(), 0
for row = 0, ROWS - 1 do
  local line = {}
  for column = 0, COLUMNS - 1 do
    local depth = 0
    for sample = 1, SAMPLES do
      local x, y = column + sample / SAMPLES, row + (sample - 0.5) / SAMPLES
      local count = steps_to_escape(complex(x / COLUMNS * 3 - 2.2, y / ROWS * 2.3 - 1.15))
      steps, depth = steps + count, depth + math.log(count, LIMIT) / SAMPLES
    end
    local shade = math.max(1, math.floor(depth * #SHADES + 0.01))
    line[column + 1] = SHADES:sub(shade, shade)
  end
  print((table.concat(line):gsub(" +$", "")))
end
print(string.format("%d steps of z = z * z + c in %.0f ms", steps, (os.clock() - started) * 1000))
