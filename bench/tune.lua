-- Tunes each kernel, and then measures its policy file against the default, apart from the tuner.
local Workload = require("bench.workload")
local argparse = require("argparse")
local heddle = require("heddle")
local processes = require("heddle.processes")
local statistics = require("bench.statistics")

local ROUNDS, SECONDS_PER_TURN = 41, 0.004
local PAGE = 4096
local now = processes.now

local parser = argparse("./dev bench", "Measures tuned policies. Above 1, tuning gains.")
parser:argument("kernels", "Names in bench/kernels, .ispc files, or folders/ of them."):args("*")
parser:flag("--tune", "Selects this benchmark.")
parser:option("--budget", "Seconds for each kernel.", "10"):convert(tonumber)
parser:option("--target", "The target to tune for.", "host")
parser:option("--tolerance", "As for heddle tune.", "0"):convert(tonumber)
local options = parser:parse()

---@param workload Workload
---@param policy? string
---@return fun(): number seconds that one call takes
local function build(workload, policy)
  local request = { file = workload.path, target = options.target, policy = policy }
  local program = assert(heddle.compile(request))
  local export, arguments = program.exports[workload.name], {}
  for i, parameter in ipairs(program:reflection().exports[workload.name].parameters) do
    local value, element = workload.arguments[i], parameter.type.element
    arguments[i] = element and heddle.view(element, value.address, #value // element.size, value)
      or value
  end
  return function()
    local start = now()
    export(table.unpack(arguments))
    return now() - start
  end
end

--- The median. The least of hundreds of calls would flatter code whose times vary.
---@param call fun(): number
---@return number
local function typical(call)
  local finish, samples = now() + SECONDS_PER_TURN, {}
  repeat
    samples[#samples + 1] = call()
  until now() >= finish
  return statistics.quantile(samples, 0.5)
end

--- Prints one row.
---@param workload Workload
---@return number gain
---@return boolean is_changed
local function measure(workload)
  local file = os.tmpname()
  local tuning = heddle.tune({
    run = function()
      build(workload)()
    end,
    budget = options.budget,
    tolerance = options.tolerance,
    output = file,
  })
  local calls, turns = { build(workload), build(workload, file) }, { {}, {} }
  os.remove(file)
  for round = 1, ROUNDS do
    -- Where spills lie changes a kernel's speed, so one place of the stack would be one sample.
    local placement = math.random(0, PAGE - 1)
    for i = 1, 2 do
      local side = (round + i) % 2 + 1
      turns[side][round] = processes.call_lower(placement, typical, calls[side])
    end
  end
  local gain, spread = statistics.speed_up(turns[2], turns[1])
  local choices = require("heddle.tune.space").describe(tuning.changes)
  -- stylua: ignore
  print(("%-14s%8.1f%7d%10d%8.2fx%7.2fx%7.0f%%  %s"):format(
    workload.name, tuning.seconds, tuning.tried, #tuning.rejected, tuning.gain, gain, 100 * spread,
    choices == "" and "the default" or choices
  ))
  return gain, choices ~= ""
end

io.stdout:setvbuf("line")
local workloads = Workload.read_all(options.kernels, function(bytes)
  return heddle.frombytes("uint8", bytes)
end)
print("kernel         seconds  tried  rejected  claimed  afresh  spread  policy")
local gains, worst = {}, nil
for i, workload in ipairs(workloads) do
  local gain, is_changed = measure(workload)
  gains[i], worst = gain, is_changed and math.min(worst or gain, gain) or worst
end
-- A policy that changes nothing gives the default's code, so its row shows only the noise.
print(("geomean=%.2f; worst changed=%.2f"):format(statistics.geometric_mean(gains), worst or 1))
os.exit((worst or 1) >= 1)
