-- Compiles a node graph and renders it, on the CPU and on a GPU if there is one.
-- `./dev graph` runs it. A GPU's picture goes beside the CPU's, as NAME-gpu.png.
-- usage: render.lua GRAPH.lua OUT.png [WIDTH HEIGHT]
package.path = (arg[0]:match("^(.*)/") or ".") .. "/?.lua;" .. package.path
local compile_graph = require "compiler"
local heddle = require "heddle"
local support = require "example_support"

local function check(value, problem)
  if not value then
    io.stderr:write(tostring(problem), "\n")
    os.exit(1, true)
  end
  return value
end

local USAGE = "usage: render.lua GRAPH.lua OUT.png [WIDTH HEIGHT]"
local input, output = arg[1], check(arg[2], USAGE)
local width = check(math.tointeger(tonumber(arg[3] or 1280)), USAGE)
local height = check(math.tointeger(tonumber(arg[4] or 800)), USAGE)

local graph = check(loadfile(input, "t", {}))() -- data needs no globals
local is_sound, build = pcall(compile_graph, graph)
check(is_sound, ("%s: %s"):format(input, build))

---@param label string
---@param target string
---@param path string
local function render(label, target, path)
  local pixels = heddle.buffer("int", width * height)
  local started = support.now()
  local program <close> = check(heddle.compile { build = build, target = target })
  local compiled = support.now()
  program.exports.render(pixels, width, height)
  local rendered = support.now()
  check(support.write_png(path, pixels, width, height))
  local line = "%s: built and compiled in %.0f ms, rendered in %.0f ms. Wrote %s (%d x %d)"
  local compile_ms, render_ms = 1e3 * (compiled - started), 1e3 * (rendered - compiled)
  print(line:format(label, compile_ms, render_ms, path, width, height))
end

render("CPU, one core", "host", output)
if heddle.supports("nvptx") then
  render("GPU, with copies", "nvptx", output:gsub("%.png$", "") .. "-gpu.png")
else
  print("GPU: none found")
end
