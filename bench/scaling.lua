-- Compiles each shape of kernel at a usual size and at ten times that, from source to a callable
-- function, and prints the growth in CPU time and peak memory: scaling.lua [SHAPE...]
local heddle = require "heddle"
local shapes = require "bench.shapes"

local FACTOR, MOST_SECONDS = 10, 30
local PARTS = "build/bench-parts"

---@return number
local function peak_megabytes()
  local status <close> = assert(io.open("/proc/self/status"))
  return status:read("a"):match("VmHWM:%s*(%d+)") / 1024
end

---@param source string
local function compile(source)
  local program, diagnostics = heddle.compile { source = source, include_paths = { PARTS } }
  assert(program, tostring(diagnostics)):close()
end

--- Prints the seconds and megabytes of one compile. The compile before
--- it pays for setting LLVM up.
---@param shape bench.Shape
---@param size integer
local function measure_here(shape, size)
  local source = shape.source(size)
  compile(shape.source(1))
  local start, megabytes = os.clock(), peak_megabytes()
  compile(source)
  print(os.clock() - start, peak_megabytes() - megabytes)
end

--- In a new process, because a peak never falls. Returns nothing if it fails or takes too long.
---@param index integer
---@param size integer
---@return number? seconds
---@return number? megabytes
local function measure(index, size)
  local command = "ulimit -t %d; lua5.4 bench/scaling.lua --child %d %d"
  local child <close> = assert(io.popen(command:format(MOST_SECONDS, index, size)))
  return child:read("n", "n")
end

if arg[1] == "--child" then
  return measure_here(shapes[tonumber(arg[2])], math.tointeger(arg[3]) or 0)
end

---@param count integer
local function write_parts(count)
  assert(require("pl.dir").makepath(PARTS))
  for i = 1, count do
    local file <close> = assert(io.open(("%s/part%d.isph"):format(PARTS, i), "w"))
    file:write(("#pragma once\n#define PART%d %d\n"):format(i, i))
  end
end

local chosen = {}
for _, name in ipairs(arg) do
  chosen[name] = true
end
print("shape            size       ms   ms at 10x  growth      MiB  MiB at 10x  growth")
for index, shape in ipairs(shapes) do
  if chosen[shape.name] or not arg[1] then
    chosen[shape.name] = nil
    write_parts(shape.name == "includes" and shape.usual * FACTOR or 0)
    local time, memory = measure(index, shape.usual)
    local more_time, more_memory = measure(index, shape.usual * FACTOR)
    io.write(("%-15s %5d "):format(shape.name, shape.usual))
    if time and more_time then
      io.write(("%8.0f %11.0f %7.1f "):format(time * 1e3, more_time * 1e3, more_time / time))
      print(("%8.1f %11.1f %7.1f"):format(memory, more_memory, more_memory / memory))
    else
      print(("failed, or took over %d s"):format(MOST_SECONDS))
    end
    io.flush()
  end
end
assert(not next(chosen), ("there is no shape '%s'"):format(next(chosen)))
