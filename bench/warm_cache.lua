-- Times heddle.compile on a warm cache, from source text to a callable function.
-- usage: lua5.4 warm_cache.lua CACHE SMALL.ispc PART.ispc...    The parts are joined into one.
local heddle = require "heddle"

local RUNS = 200

local parts = {}
for i = 2, #arg do
  local file <close> = assert(io.open(arg[i], "rb"))
  parts[i - 1] = file:read("a")
end

print("\n| Lines | From Lua, on a warm cache: least CPU ms | Median |")
print("|------:|----------------------------------------:|-------:|")
for _, source in ipairs { parts[1], table.concat(parts, "", 2) } do
  local times = {}
  for i = 0, RUNS do
    local start = os.clock()
    local _ <close>, diagnostics = assert(heddle.compile { source = source, cache = arg[1] })
    times[i] = (os.clock() - start) * 1e3
    assert(i == 0 or diagnostics.is_from_cache, "the cache missed")
  end
  table.sort(times)
  local _, lines = source:gsub("\n", "")
  print(("| %5d | %39.2f | %6.2f |"):format(lines, times[1], times[RUNS // 2]))
end
