-- Times families of variants against a plain compile of each map.
-- usage: lua5.4 variants.lua
local heddle = require "heddle"
local statistics = require "bench.statistics"

local PICKS = 1000000

--- Three switches give eight programs. The details are asked for only under a fourth, which is off.
local function kernel(details)
  local queries, axes = {}, { FOG = { 0, 1 }, GAMMA = { 0, 1 }, WAVES = { 0, 1 } }
  for i = 1, details do
    queries[i], axes["DETAIL" .. i] = ('__nvvm_reflect("DETAIL%d")'):format(i), { 0, 1 }
  end
  local source = [[
    export void shade(uniform float x[], uniform int n) {
      foreach (i = 0 ... n) {
        float v = x[i];
        if (__nvvm_reflect("WAVES")) v += sin(v * 3);
        if (__nvvm_reflect("FOG")) v *= exp(-v);
        if (__nvvm_reflect("GAMMA")) v = pow(v, 2.2f);
        if (__nvvm_reflect("DEBUG")) v = %s;
        x[i] = v;
      }
    }]]
  return source:format(table.concat(queries, " + ")), axes
end

local function report(what, work)
  local compiles
  local least = statistics.least_time(3, function()
    compiles = work()
  end)
  print(("| %s | %s | %.0f |"):format(what, compiles or "", least * 1e3))
end

print("| What | Compiles | Least CPU ms |\n|---|--:|--:|")
for _, details in ipairs { 3, 9 } do
  local source, axes = kernel(details)
  local options = { source = source, variants = axes }
  local picked <close> = heddle.family(options)
  local maps = picked:maps()
  if #maps <= 64 then
    report(#maps .. " maps, each by `heddle.compile`", function()
      for _, map in ipairs(maps) do
        assert(heddle.compile { source = source, reflect = map }):close()
      end
      return #maps
    end)
  end
  report(#maps .. " maps, as a family", function()
    local family <close> = heddle.family(options)
    assert(family:compile_all())
    return family.compiles
  end)
  report(#maps .. " maps, as one object", function()
    assert(
      heddle.translate { source = source, variants = axes, family_name = "k", emit = "object" }
    )
  end)
  assert(picked:compile_all())
  report(("A million picks, by %d keys"):format(details + 3), function()
    for i = 1, PICKS do
      picked:pick(maps[i % #maps + 1])
    end
  end)
end
