-- Runs the stages of a compile in which scripts have a say under the limits of its request.
local native = require "heddle.native"

local bounds = {}

---@class heddle.ScriptLimits
---@field script_seconds? number
---@field script_bytes? integer
---@field time_limit? number of the whole compile
---@field cancel? function

--- Sees each error before the stack unwinds, which a handler outside the limits cannot.
---@type (fun(problem: any): any)?
bounds.on_error = nil

---@param problem any
---@return any
local function show(problem)
  if bounds.on_error then
    bounds.on_error(problem)
  end
  return problem
end

---@param succeeded boolean
---@param ... any
---@return any ...
local function raise_again(succeeded, ...)
  if not succeeded then
    error((...), 0)
  end
  return ...
end

--- Raises if a limit is passed. With no limit, this is a plain call, which may yield.
---@param context heddle.native.Context
---@param limits heddle.ScriptLimits
---@param work function
---@param ... any
---@return any ...
function bounds.call(context, limits, work, ...)
  local seconds, bytes = limits.script_seconds, limits.script_bytes
  if not (seconds or bytes or limits.time_limit or limits.cancel) then
    return work(...)
  end
  seconds, bytes = seconds or math.huge, bytes or math.maxinteger
  return raise_again(native.call_bounded(context, seconds, bytes, xpcall, work, show, ...))
end

--- A script that is stopped with its compile raises, to unwind. That is no misuse, and has been
--- reported, so this gives nil for it.
---@generic T
---@param context heddle.native.Context
---@param limits heddle.ScriptLimits
---@param work fun(): T?
---@return T?
function bounds.until_stopped(context, limits, work)
  if not (limits.time_limit or limits.cancel) then
    return work()
  end
  local returned, result = pcall(work)
  if not returned and not context:should_stop() then
    error(result, 0)
  end
  return returned and result or nil
end

--- Returns a function of a context and a request, under that request's limits.
---@generic F: function
---@param stage F
---@return F
function bounds.stage(stage)
  return function(context, request, ...)
    return bounds.call(context, request, stage, context, request, ...)
  end
end

return bounds
