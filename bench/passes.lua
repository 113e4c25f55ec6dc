-- Times the IR passes on large modules of two sizes, beside LLVM's counterparts.
-- docs/performance.md gives the method.
local argparse = require("argparse")
local big_module = require("bench.big_module")
local heddle = require("heddle")
local utils = require("pl.utils")

-- nvvm-reflect leaves the dead blocks that ours removes, so it is timed with the pass for that too.
local COUNTERPARTS = {
  reflect = {
    passes = "nvvm-reflect,unreachableblockelim",
    timers = { "NVVMReflectPass", "UnreachableBlockElimPass" },
  },
  ["lower-packed"] = { passes = "scalarizer<load-store>", timers = { "ScalarizerPass" } },
}
local TIMED_OUT = 124

---@param text string
---@return integer?
local function positive(text)
  return text:match("^[1-9]%d*$") and math.tointeger(tonumber(text))
end

local parser = argparse("./dev bench passes", "Measures the IR passes on large modules.")
parser:option("--pass", "Repeatable (default: all)."):choices(big_module.PASSES):count("*")
parser:option("--shape", "Repeatable (default: all)."):choices(big_module.SHAPES):count("*")
parser:option("--size", "Instructions in the larger module.", "1000000"):convert(positive)
parser:option("--rounds", "Runs of each, of which the fastest counts.", "2"):convert(positive)
parser:option("--patience", "Seconds after which opt is stopped.", "30"):convert(positive)
local options = parser:parse()

local file = os.tmpname()

---@param pass string
---@return number cpu_seconds
local function time_ours(pass)
  local module <close>, diagnostics =
    heddle.module { ir = assert(utils.readfile(file)), isolate = false }
  local seconds
  local function each(step)
    seconds = step.seconds
  end
  assert(module, tostring(diagnostics))
  local ok, messages =
    module:run(pass, { reflect = { __CUDA_ARCH = 900 }, observe = { each = each } })
  assert(ok, tostring(messages))
  return seconds
end

---@param counterpart { passes: string, timers: string[] }
---@return number? cpu_seconds nil if it took too long
---@return number? first the time of the first pass, if there are several
local function time_theirs(counterpart)
  -- stylua: ignore
  local process = assert(io.popen(utils.quote_arg {
    "timeout", tostring(options.patience), "opt-22", "-passes=" .. counterpart.passes, file,
    "-nvvm-reflect-add=__CUDA_ARCH=900", "-time-passes", "-disable-verify", "-disable-output",
  } .. " 2>&1"))
  local report = process:read("a")
  local _, _, status = process:close()
  if status == TIMED_OUT then
    return nil
  end
  local total, seconds = 0, {}
  for i, timer in ipairs(counterpart.timers) do
    -- The last two columns are CPU time and wall-clock time.
    seconds[i] = assert(tonumber(report:match("([%d.]+) %b() +[%d.]+ %b() +" .. timer)), report)
    total = total + seconds[i]
  end
  return total, seconds[2] and seconds[1]
end

--- The results of the round whose first result is least.
---@param time fun(argument: any): number?, number?
---@param argument any
---@return number?
---@return number?
local function fastest(time, argument)
  local best, detail = time(argument)
  for _ = 2, best and options.rounds or 0 do
    local seconds, more = time(argument)
    if seconds and seconds < best then
      best, detail = seconds, more
    end
  end
  return best, detail
end

local ROW = "%-16s%-11s%10s%10s%8s%10s%9s%12s"

--- Prints one row.
---@param pass string
---@param shape string
local function measure(pass, shape)
  local seconds = {}
  for i, size in ipairs { options.size // 10, options.size } do
    assert(utils.writefile(file, big_module.text(pass, shape, size)))
    seconds[i] = fastest(time_ours, pass)
  end
  local theirs, speed, first = "", "", ""
  if COUNTERPARTS[pass] then
    local time, part = fastest(time_theirs, COUNTERPARTS[pass])
    theirs = time and ("%.0f"):format(1e3 * time) or "stopped"
    first = part and ("%.0f"):format(1e3 * part) or ""
    speed = time and ("%.1fx"):format(time / seconds[2]) or ""
  end
  -- stylua: ignore
  print(ROW:format(
    pass, shape, ("%.1f"):format(1e3 * seconds[1]), ("%.0f"):format(1e3 * seconds[2]),
    ("%.1f"):format(seconds[2] / seconds[1]), theirs, speed, first
  ))
end

local function main()
  print((utils.readfile("/proc/cpuinfo"):match("model name%s*: ([^\n]*)")))
  print(ROW:format("pass", "shape", "tenth ms", "whole ms", "growth", "opt ms", "speed", "fold ms"))
  for _, pass in ipairs(#options.pass > 0 and options.pass or big_module.PASSES) do
    for _, shape in ipairs(#options.shape > 0 and options.shape or big_module.SHAPES) do
      measure(pass, shape)
    end
  end
end

io.stdout:setvbuf("line")
local ok, message = pcall(main)
os.remove(file)
if not ok then
  io.stderr:write(message, "\n")
end
os.exit(ok)
