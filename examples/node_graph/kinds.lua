-- The kinds of node: what each takes and gives, and the code that it builds.
-- Every node is a function of a position. An input of type "field" is a number that the node reads
-- at positions of its own choice, so it arrives as a function of x and y.
local T = require("heddle").types
local float, int, uint = T.float, T.int, T.uint
local vec3 = T.vector(float, 3)

---@alias graph.Type "number"|"vector"|"field"|"count"|"stops"

---@class graph.Kind
---@field takes table<string, graph.Type>
---@field gives "number"|"vector"
---@field build fun(k: any, inputs: table<string, any>, x: any, y: any): any

local function mix(a, b, t)
  return a + (b - a) * t
end

local function dot(a, b)
  return a.x * b.x + a.y * b.y + a.z * b.z
end

local function normalize(k, v)
  return v / k.sqrt(dot(v, v))
end

--- Where a value lies between two others, from 0 to 1.
local function fraction(k, value, from, to)
  return k.clamp((value - from) / (to - from), 0.0, 1.0)
end

--- The height that a lattice point's random slope gives at an offset from it.
local function corner(column, row, seed, dx, dy)
  local hash = uint(column) * 374761393 + uint(row) * 668265263 + uint(seed) * 1442695041
  hash = (hash ~ (hash >> 13)) * 1274126177
  hash = hash ~ (hash >> 16)
  return (float(int(hash & 255)) / 128 - 1) * dx + (float(int(hash >> 24)) / 128 - 1) * dy
end

local function fade(t)
  return t * t * t * (t * (t * 6 - 15) + 10)
end

---@type table<string, graph.Kind>
local kinds = {}

-- Gradient noise, within -1 and 1.
kinds.noise = {
  takes = { scale = "number", seed = "count" },
  gives = "number",
  build = function(k, a, x, y)
    x, y = x * a.scale, y * a.scale
    local left, top = k.floor(x), k.floor(y)
    local column, row, dx, dy = int(left), int(top), x - left, y - top
    local across = fade(dx)
    local function edge(at, offset)
      local first = corner(column, at, a.seed, dx, offset)
      return mix(first, corner(column + 1, at, a.seed, dx - 1, offset), across)
    end
    return mix(edge(row, dy), edge(row + 1, dy - 1), fade(dy))
  end,
}

-- A sum of ever finer copies of a field, each turned so that their lattices do not line up.
kinds.fbm = {
  takes = { source = "field", octaves = "count", gain = "number" },
  gives = "number",
  build = function(k, a, x, y)
    local sum, weight, u, v = k.var(float, 0), k.var(float, 1), k.var(float, x), k.var(float, y)
    k.for_(0, a.octaves, function()
      sum:set("+=", weight * a.source(u, v))
      weight:set("*=", a.gain)
      local turned = 1.6 * u - 1.2 * v + 3.7
      v:set(1.2 * u + 1.6 * v + 1.9)
      u:set(turned)
    end)
    return sum:get()
  end,
}

kinds.warp = {
  takes = { source = "field", x = "number", y = "number", amount = "number" },
  gives = "number",
  build = function(_, a, x, y)
    return a.source(x + a.amount * a.x, y + a.amount * a.y)
  end,
}

-- The distance from the middle of the image, where the scale is 1 along both axes.
kinds.distance = {
  takes = { x_scale = "number", y_scale = "number" },
  gives = "number",
  build = function(k, a, x, y)
    x, y = x * a.x_scale, y * a.y_scale
    return k.sqrt(x * x + y * y)
  end,
}

-- Folds a value at 0, into a crest.
kinds.ridge = {
  takes = { value = "number" },
  gives = "number",
  build = function(k, a)
    local crest = 1 - k.abs(a.value)
    return crest * crest * crest - 0.5
  end,
}

kinds.multiply_add = {
  takes = { value = "number", times = "number", plus = "number" },
  gives = "number",
  build = function(_, a)
    return a.value * a.times + a.plus
  end,
}

kinds.max = {
  takes = { a = "number", b = "number" },
  gives = "number",
  build = function(k, a)
    return k.max(a.a, a.b)
  end,
}

-- Rises smoothly from 0 at `from` to 1 at `to`.
kinds.mask = {
  takes = { value = "number", from = "number", to = "number" },
  gives = "number",
  build = function(k, a)
    local t = fraction(k, a.value, a.from, a.to)
    return t * t * (3 - 2 * t)
  end,
}

kinds.ramp = {
  takes = { value = "number", stops = "stops" },
  gives = "vector",
  build = function(k, a)
    local colour = vec3(table.unpack(a.stops[1], 2))
    for i = 2, #a.stops do -- Lua's loop, so the kernel has neither a loop nor a table
      local t = fraction(k, a.value, a.stops[i - 1][1], a.stops[i][1])
      colour = mix(colour, vec3(table.unpack(a.stops[i], 2)), t)
    end
    return colour
  end,
}

kinds.blend = {
  takes = { under = "vector", over = "vector", mask = "number" },
  gives = "vector",
  build = function(_, a)
    return mix(a.under, a.over, a.mask)
  end,
}

kinds.normal = {
  takes = { height = "field", step = "number" },
  gives = "vector",
  build = function(k, a, x, y)
    local here = a.height(x, y)
    local across, down = here - a.height(x + a.step, y), here - a.height(x, y + a.step)
    return normalize(k, vec3(across, down, a.step))
  end,
}

-- 0 on level ground, and 1 on a wall.
kinds.slope = {
  takes = { normal = "vector" },
  gives = "number",
  build = function(_, a)
    return 1 - a.normal.z
  end,
}

kinds.direction = {
  takes = { towards = "vector" },
  gives = "vector",
  build = function(k, a)
    return normalize(k, a.towards)
  end,
}

-- The share of the sun that a point sees, found by walking towards it in ever longer steps.
kinds.shadow = {
  takes = { height = "field", sun = "vector", reach = "number", steps = "count" },
  gives = "number",
  build = function(k, a, x, y)
    local here, seen = a.height(x, y), k.var(float, 1)
    k.for_(1, a.steps + 1, function(step)
      local way = a.reach * float(step * step) / (a.steps * a.steps)
      local gap = here + way * a.sun.z - a.height(x + way * a.sun.x, y + way * a.sun.y)
      seen:set(k.min(seen, 0.5 + 3 * gap / way))
    end)
    return k.max(seen, 0.0)
  end,
}

kinds.light = {
  takes = {
    colour = "vector",
    normal = "vector",
    shadow = "number",
    sun = "vector",
    sunlight = "vector",
    skylight = "vector",
  },
  gives = "vector",
  build = function(k, a)
    local direct = k.max(dot(a.normal, a.sun), 0.0) * a.shadow
    return a.colour * (a.sunlight * direct + a.skylight * a.normal.z)
  end,
}

return kinds
