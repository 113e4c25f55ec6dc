-- Compiles a renderer inside this process, races it against the same source built as scalar C,
-- and saves the picture. `./dev demo` runs it.
local heddle = require("heddle")
local native = require("demo_native")
local support = require("example_support")

local WIDTH, HEIGHT = 1280, 800
local output = arg[1] or "demo.png"
local here = arg[0]:match("^(.*)/") or "."

local started = support.now()
local program <close>, diagnostics = heddle.compile({ file = here .. "/render.ispc" })
local compile_seconds = support.now() - started
if not program then
  error(tostring(diagnostics), 0)
end

--- The fastest of three frames, in seconds.
---@param render fun(pixels: any, width: integer, height: integer)
---@param pixels any
---@return number
local function time(render, pixels)
  local best = math.huge
  for _ = 1, 3 do
    local start = support.now()
    render(pixels, WIDTH, HEIGHT)
    best = math.min(best, support.now() - start)
  end
  return best
end

--- The share of pixels that look the same. Rounding moves a few on the fractal's edge.
---@param a integer[]
---@param b integer[]
---@return number
local function agreement(a, b)
  local same = 0
  for i = 1, #a do
    local gap = 0
    for shift = 0, 16, 8 do
      gap = math.max(gap, math.abs((a[i] >> shift & 255) - (b[i] >> shift & 255)))
    end
    same = same + (gap <= 2 and 1 or 0)
  end
  return same / #a
end

local expected, pixels = {}, heddle.buffer("int", WIDTH * HEIGHT)
local scalar = time(native.render, expected)

---@param label string
---@param render fun(pixels: any, width: integer, height: integer)
local function race(label, render)
  local seconds = time(render, pixels)
  local same = agreement(expected, pixels:totable())
  local line = "%-22s%7.1f ms  %5.1fx   %.2f%% of pixels match"
  print(line:format(label, 1e3 * seconds, scalar / seconds, 100 * same))
  assert(same > 0.99, "the kernel's picture differs from the scalar one")
end

print(("%-22s%7.1f ms"):format("Compiling the kernel", 1e3 * compile_seconds))
print(("%-22s%7.1f ms"):format("Scalar C, one core", 1e3 * scalar))
race("Heddle, one core", program.exports.render)
race("Heddle, all cores", program.exports.render_with_tasks)

assert(support.write_png(output, pixels, WIDTH, HEIGHT))
print(("Wrote %s (%d x %d)"):format(output, WIDTH, HEIGHT))
