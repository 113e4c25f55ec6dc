-- Runs a user's script, and lets a tool stand between it and its compiles.
local intercept = {}

---@alias heddle.Compile fun(request: heddle.Request): heddle.Program?, heddle.Diagnostic[]
--- Takes a checked request, and returns what `compile` does for it or for a changed copy.
---@alias heddle.CompileHook fun(request: heddle.Request, compile: heddle.Compile): any, any

---@type heddle.CompileHook?
local current

--- Each program that a script loads from a request comes through here.
---@param request heddle.Request
---@param compile heddle.Compile
---@return heddle.Program?
---@return heddle.Diagnostic[]
function intercept.compile(request, compile)
  if current then
    return current(request, compile)
  end
  return compile(request)
end

---@param problem any
---@return string
local function with_traceback(problem)
  -- The frames from xpcall down are the tool's own.
  return (debug.traceback(tostring(problem), 2):gsub("^(.*)\n[^\n]*'xpcall'.-$", "%1"))
end

--- Calls `body` with the hook in place, and raises what it does, with a traceback. An `os.exit`
--- ends only the body, and raises unless it says that all is well.
---@param hook heddle.CompileHook
---@param body function
---@param ... any
---@return any result the body's first
function intercept.call(hook, body, ...)
  local outer, exit, exited, has_failed = current, os.exit, {}, false
  current = hook
  rawset(os, "exit", function(status)
    local is_well = status == nil or status == true or status == 0
    has_failed = has_failed or not is_well -- The script may catch what is raised.
    error(exited, 0)
  end)
  local succeeded, problem = xpcall(body, function(raised)
    if raised == exited then
      return exited
    end
    return with_traceback(raised) -- A tail call, so that this frame is not shown.
  end, ...)
  current = outer
  rawset(os, "exit", exit)
  if has_failed then
    error("the script exited with a failure", 0)
  elseif not succeeded and problem ~= exited then
    error(problem, 0)
  end
  return succeeded and problem or nil
end

--- Runs the script at index 0 with the arguments after it, as `heddle run` does, or raises.
---@param script_arguments table<integer, string> becomes `arg`
---@param hook? heddle.CompileHook
---@return any result with a hook, what the script returned
function intercept.run(script_arguments, hook)
  _G.arg = script_arguments
  local script, problem = require("heddle.script_files").load(script_arguments[0])
  if script and hook then
    return intercept.call(hook, script, table.unpack(script_arguments))
  end
  local succeeded = false
  if script then
    succeeded, problem = xpcall(script, with_traceback, table.unpack(script_arguments))
  end
  if not succeeded then
    error(problem, 0)
  end
end

return intercept
