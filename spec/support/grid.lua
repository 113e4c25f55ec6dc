-- Runs a kernel `f(a, b, c, w, h)` on a simulated grid and on x86, and compares what they leave.
local assert = require "luassert"
local kernel = require "spec.support.kernel"

local grid = { LENGTH = 4096 }

local HEAD = "export uniform int f(uniform int a[], uniform int b[], uniform int c[], "
  .. "uniform int w, uniform int h) {\n"

--- `body` may start with declarations, which a line of three dashes ends.
function grid.source(body)
  local declarations, statements = body:match("^(.-)\n%s*%-%-%-\n(.*)$")
  return (declarations or "") .. "\n" .. HEAD .. (statements or body) .. "\nreturn 0; }"
end

--- Returns the grid of a source's one export, and its performance warnings.
function grid.mode(source, options)
  options = require("heddle.tables").merge({ target = "nvptx" }, options)
  local ir, diagnostics = kernel.translate(source, "ir", options)
  assert.is_nil(ir:match("@ISPC%a+") or ir:match("@heddle%.foreach"))
  return ir:match('"heddle%-grid"="(%a+)"'), tostring(diagnostics or "")
end

local inputs = {}
for seed = 1, 3 do
  local random = kernel.random(seed)
  inputs[seed] = {}
  for i = 1, grid.LENGTH do
    inputs[seed][i] = random(0, 99)
  end
end

function grid.run(program, w, h)
  local a, b, c =
    kernel.buffer("int", inputs[1]),
    kernel.buffer("int", inputs[2]),
    kernel.buffer("int", inputs[3])
  local result = program.exports.f(a, b, c, w, h)
  return { result = result, a = a:totable(), b = b:totable(), c = c:totable() }
end

function grid.simulate(source, blocks)
  local target = { extends = "nvptx-sim", simulation = { blocks = blocks, seed = blocks } }
  return (kernel.compile(source, { target = target }))
end

local function first_difference(expected, actual)
  if expected.result ~= actual.result then
    return ("the result is %s, not %s"):format(actual.result, expected.result)
  end
  for _, name in ipairs { "a", "b", "c" } do
    for i, value in ipairs(expected[name]) do
      if actual[name][i] ~= value then
        return ("%s[%d] is %d, not %d"):format(name, i - 1, actual[name][i], value)
      end
    end
  end
end

--- `shapes` lists pairs of w and h.
function grid.compare(source, block_counts, shapes)
  local reference <close> = kernel.compile(source, { width = 32, pipeline = "debug" })
  for _, blocks in ipairs(block_counts) do
    local program <close> = grid.simulate(source, blocks)
    for _, shape in ipairs(shapes) do
      local w, h = table.unpack(shape)
      local succeeded, actual = pcall(grid.run, program, w, h)
      local fault = not succeeded and actual or first_difference(grid.run(reference, w, h), actual)
      if fault then
        error(("on %d blocks, with w = %d and h = %d: %s\n%s"):format(blocks, w, h, fault, source))
      end
    end
  end
end

return grid
