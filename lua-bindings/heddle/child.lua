-- Runs a Lua function in a copy of this process: to contain what may crash or hang, and to compile
-- several targets at once, where threads would each need their own Lua state and LLVM context.
local native = require "heddle.native"
local plain_data = require "heddle.plain_data"
local processes = require "heddle.processes"

local child = {}

local MOST_STARTS = 50

--- Whether this process is such a copy.
child.is_inside = false

---@class heddle.Outcome: heddle.processes.Outcome
---@field value any what the function returned, if it finished
---@field problem string? what it raised

--- Stands in for `collectgarbage`, which would run the host's finalizers.
---@param original function
---@return function
local function without_finalizers(original)
  return function(option, ...)
    if option == nil or option == "collect" or option == "step" then
      processes.collect()
      return option == "step" or 0
    elseif option == "restart" or option == "incremental" or option == "generational" then
      return option == "restart" and 0 or option
    end
    return original(option, ...)
  end
end

--- CUDA cannot be used after a fork. So a child that asks for the GPUs is started again, once its
--- parent has listed them.
---@param work fun(): any
---@param gpus heddle.Device[]?
---@return string
local function run_inside(work, gpus)
  local wants_gpus = false
  if not child.is_inside then
    rawset(_G, "collectgarbage", without_finalizers(rawget(_G, "collectgarbage")))
    rawset(native, "gpus", function()
      wants_gpus = not gpus
      return gpus or error("the GPUs are not known")
    end)
  end
  child.is_inside = true
  local returned, value = pcall(work)
  return plain_data.pack {
    wants_gpus = wants_gpus,
    [returned and "value" or "problem"] = returned and value or not returned and tostring(value),
  }
end

--- Returns a function to call once, which waits.
---@param context heddle.native.Context gives the limits, and reads the child's files
---@param is_bounded boolean whether the default limits apply
---@param work fun(): any returns plain data
---@return fun(): heddle.Outcome
function child.start(context, is_bounded, work)
  local gpus
  local function start()
    return processes.start(context, is_bounded, function()
      return run_inside(work, gpus)
    end)
  end
  local wait = start()
  return function()
    local starts = 1
    while true do
      local outcome = wait() --[[@as heddle.Outcome]]
      local answer = outcome.result ~= "" and plain_data.unpack(outcome.result)
        or { problem = outcome.ending == "finished" and "not enough memory" or nil }
      gpus = answer.wants_gpus and native.gpus() or gpus
      if starts == MOST_STARTS or not (answer.wants_gpus or outcome.ending == "blocked") then
        outcome.value, outcome.problem = answer.value or nil, answer.problem
        return outcome
      end
      wait, starts = start(), starts + 1
    end
  end
end

--- Words to follow "the compile", for a child that did not finish.
---@param outcome heddle.Outcome
---@return string
function child.describe(outcome)
  return outcome.cause
    .. (outcome.step ~= "" and " while " .. outcome.step or "")
    .. (outcome.fatal_message ~= "" and ": " .. outcome.fatal_message or "")
end

return child
