-- Edit this while it runs: try the gravity, a colour or the trail.
-- The code changes, and the probes stay where they are.
local GRAVITY, TRAIL = 4e6, 60
local COLOURS = { "#f5c66b", "#82c4ff", "#c4a7ff", "#9fe0b0" }

local probes = {}
for i = 1, 8 do
  local angle, distance = i * 2.4, 170 + i * 20
  local x, y = math.cos(angle), math.sin(angle)
  local speed = 1650 / math.sqrt(distance)
  probes[i] = { x = x * distance, y = y * distance,
                vx = -y * speed, vy = x * speed, trail = {} }
end
print(#probes .. " probes launched")

local function move(probe, seconds)
  local distance = math.sqrt(probe.x ^ 2 + probe.y ^ 2)
  local pull = GRAVITY / math.max(distance, 60) ^ 3 * seconds
  probe.vx = probe.vx - probe.x * pull
  probe.vy = probe.vy - probe.y * pull
  probe.x = probe.x + probe.vx * seconds
  probe.y = probe.y + probe.vy * seconds
  table.insert(probe.trail, 1, { probe.x, probe.y })
  while #probe.trail > TRAIL do table.remove(probe.trail) end
end

local function disc(canvas, colour, x, y, radius)
  canvas.fillStyle = colour
  canvas:beginPath()
  canvas:arc(x, y, radius, 0, 2 * math.pi)
  canvas:fill()
end

-- The page calls `draw` for each frame, with a 2D context.
function draw(canvas, seconds)
  canvas:reset()
  canvas:translate(480, 360)
  for i = 1, 40 do
    local x, y = i ^ 3 * 7 % 953, i ^ 2 * 89 % 719
    disc(canvas, "#59638a", x - 480, y - 360, 1.5)
  end
  disc(canvas, "#dfe4f2", 0, 0, 54)
  disc(canvas, "#bcc4da", -18, -14, 13)
  disc(canvas, "#bcc4da", 20, 16, 9)
  disc(canvas, "#bcc4da", -8, 28, 6)
  for i, probe in ipairs(probes) do
    local colour = COLOURS[i % #COLOURS + 1]
    move(probe, seconds)
    canvas.strokeStyle, canvas.lineWidth = colour .. "70", 3
    canvas:beginPath()
    for _, point in ipairs(probe.trail) do
      canvas:lineTo(point[1], point[2])
    end
    canvas:stroke()
    disc(canvas, colour, probe.x, probe.y, 7)
  end
end
