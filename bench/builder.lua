-- Times material graphs of several sizes that are built in Lua, from the call of heddle.compile to
-- a callable function: builder.lua [NODES...]
local heddle = require "heddle"

local RUNS, RECENT = 3, 12
local floats, size = heddle.types.type "uniform float[]", heddle.types.type "uniform int"

--- Each takes three earlier nodes and a constant from 0 to 1. Those that repeat are more common.
local KINDS = {
  function(_, a, b)
    return a + b
  end,
  function(_, a, b)
    return a - b
  end,
  function(_, a, b)
    return a * b
  end,
  function(_, a, _, _, t)
    return a * t
  end,
  function(_, a, _, _, t)
    return a + t
  end,
  function(k, a, b, c)
    return k.lerp(a, b, c)
  end,
  function(k, a, b, _, t)
    return k.lerp(a, b, t)
  end,
  function(k, a, _, _, t)
    return k.clamp(a, -t, 1.0)
  end,
  function(k, a, b)
    return k.min(a, b)
  end,
  function(k, a, b)
    return k.max(a, b)
  end,
  function(k, a)
    return k.abs(a)
  end,
  function(k, a)
    return k.sin(a)
  end,
  function(k, a)
    return a - k.floor(a)
  end,
  function(k, a, b, c, t)
    return k.choose(a:lt(t), b, c)
  end,
}

--- A node reads the one before it, a recent one, and any one at all.
---@param count integer
---@return fun(k: heddle.Kit)
local function graph(count)
  return function(k)
    math.randomseed(1)
    k.export("graph", { { "u", floats }, { "v", floats }, { "n", size } }, function(u, v, n)
      k.foreach(0, n, function(i)
        local made = { u[i]:get(), v[i]:get() }
        for last = 2, count + 1 do
          local near, far = math.random(math.max(last - RECENT, 1), last - 1), math.random(last)
          local kind = KINDS[math.random(#KINDS)]
          made[last + 1] = kind(k, made[last], made[near], made[far], math.random())
        end
        u[i] = made[#made]
      end)
    end)
  end
end

print("  nodes  building ms  in all ms  (from Lua)")
for _, count in ipairs(arg[1] and arg or { 100, 1000, 10000 }) do
  local build, least, building = graph(math.tointeger(count) or 0), math.huge, math.huge
  for _ = 1, RUNS do
    local start = os.clock()
    local program, diagnostics = heddle.compile {
      source = "static inline float lerp(float a, float b, float t) { return a + (b - a) * t; }",
      build = function(k)
        build(k)
        building = math.min(building, os.clock() - start)
      end,
    }
    least = math.min(least, os.clock() - start)
    assert(program, tostring(diagnostics)):close()
  end
  print(("%7d %12.1f %10.1f"):format(count, building * 1e3, least * 1e3))
end
