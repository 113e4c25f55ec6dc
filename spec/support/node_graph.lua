-- Evaluates a graph of examples/node_graph in plain Lua, with none of the example's code.
local function clamp(value)
  return math.max(0, math.min(1, value))
end

local function mix(a, b, t)
  return a + (b - a) * t
end

local function mix_colours(a, b, t)
  return { mix(a[1], b[1], t), mix(a[2], b[2], t), mix(a[3], b[3], t) }
end

local function unit(v)
  local length = math.sqrt(v[1] ^ 2 + v[2] ^ 2 + v[3] ^ 2)
  return { v[1] / length, v[2] / length, v[3] / length }
end

-- `get(name [, x, y])` gives an input, here or at another position.
local kinds = {}

function kinds.noise(get, x, y)
  x, y = x * get "scale", y * get "scale"
  local seed, sum = get "seed", 0
  for column = math.floor(x), math.floor(x) + 1 do
    for row = math.floor(y), math.floor(y) + 1 do
      local hash = (column * 374761393 + row * 668265263 + seed * 1442695041) & 0xffffffff
      hash = (hash ~ hash >> 13) * 1274126177 & 0xffffffff
      hash = hash ~ hash >> 16
      local dx, dy = x - column, y - row
      local s, t = 1 - math.abs(dx), 1 - math.abs(dy)
      local weight = (s * t) ^ 3 * (6 * s * s - 15 * s + 10) * (6 * t * t - 15 * t + 10)
      sum = sum + weight * (((hash & 255) / 128 - 1) * dx + ((hash >> 24) / 128 - 1) * dy)
    end
  end
  return sum
end

function kinds.fbm(get, x, y)
  local sum = 0
  for octave = 0, get "octaves" - 1 do
    sum = sum + get "gain" ^ octave * get("source", x, y)
    x, y = 1.6 * x - 1.2 * y + 3.7, 1.2 * x + 1.6 * y + 1.9
  end
  return sum
end

function kinds.warp(get, x, y)
  return get("source", x + get "amount" * get "x", y + get "amount" * get "y")
end

function kinds.distance(get, x, y)
  return math.sqrt((x * get "x_scale") ^ 2 + (y * get "y_scale") ^ 2)
end

function kinds.ridge(get)
  return (1 - math.abs(get "value")) ^ 3 - 0.5
end

function kinds.multiply_add(get)
  return get "value" * get "times" + get "plus"
end

function kinds.max(get)
  return math.max(get "a", get "b")
end

function kinds.mask(get)
  local t = clamp((get "value" - get "from") / (get "to" - get "from"))
  return 3 * t ^ 2 - 2 * t ^ 3
end

function kinds.ramp(get)
  local value, stops, i = get "value", get "stops", 2
  while i < #stops and stops[i][1] < value do
    i = i + 1
  end
  local low, high = stops[i - 1], stops[i]
  local t = clamp((value - low[1]) / (high[1] - low[1]))
  return mix_colours({ table.unpack(low, 2) }, { table.unpack(high, 2) }, t)
end

function kinds.blend(get)
  return mix_colours(get "under", get "over", get "mask")
end

function kinds.normal(get, x, y)
  local here, step = get "height", get "step"
  return unit { here - get("height", x + step, y), here - get("height", x, y + step), step }
end

function kinds.slope(get)
  return 1 - get("normal")[3]
end

function kinds.direction(get)
  return unit(get "towards")
end

function kinds.shadow(get, x, y)
  local sun, seen = get "sun", 1
  for step = 1, get "steps" do
    local way = get "reach" * (step / get "steps") ^ 2
    local rise = get("height", x + way * sun[1], y + way * sun[2]) - get "height"
    seen = math.min(seen, 0.5 + 3 * (sun[3] - rise / way))
  end
  return clamp(seen)
end

function kinds.light(get)
  local normal, sun, lit = get "normal", get "sun", {}
  local facing = normal[1] * sun[1] + normal[2] * sun[2] + normal[3] * sun[3]
  local direct = math.max(facing, 0) * get "shadow"
  for i, level in ipairs(get "colour") do
    lit[i] = level * (get("sunlight")[i] * direct + get("skylight")[i] * normal[3])
  end
  return lit
end

local function evaluate(nodes, id, x, y, known)
  local node = nodes[id]
  local function get(name, other_x, other_y)
    if type(node[name]) ~= "string" then
      return node[name]
    end
    return evaluate(nodes, node[name], other_x or x, other_y or y, other_x and {} or known)
  end
  known[id] = known[id] or kinds[node.kind](get, x, y)
  return known[id]
end

--- Returns red, green and blue for each pixel in turn, from 0 to 255 and not rounded.
return function(graph, width, height)
  local levels = {}
  for i = 0, width * height - 1 do
    local x, y = (i % width + 0.5 - width / 2) / height, (i // width + 0.5) / height - 0.5
    for _, level in ipairs(evaluate(graph.nodes, graph.output, x, y, {})) do
      levels[#levels + 1] = 255 * math.sqrt(clamp(level))
    end
  end
  return levels
end
