-- Takes the steps of a compile in a child process, and brings back what they made, said and read.
local Trace = require "heddle.trace"
local child = require "heddle.child"
local native = require "heddle.native"
local replay = require "heddle.replay"
local script_files = require "heddle.script_files"

local isolation = {}

--- In a C host's state, what scripts print is kept in this list, and reaches no stream.
---@return table[]
local function notes()
  return (package.loaded["heddle.guest"] or {}).notes or {}
end

---@param context heddle.native.Context
---@param trace heddle.Trace?
---@param work fun(): any
---@return table
local function account_of(context, trace, work)
  local earlier = #notes()
  context:clear_diagnostics()
  local returned, value = pcall(work)
  if trace and native.cache.has_read_clock(context) then
    trace.obstacle = "the source uses __DATE__ or __TIME__"
  end
  return {
    value = returned and value or nil,
    problem = not returned and tostring(value) or nil,
    diagnostics = context:diagnostics(),
    notes = table.move(notes(), earlier + 1, #notes(), 1, {}),
    scripts = script_files.paths(context),
    files = native.cache.save_files(context),
    trace = trace and trace:export(),
  }
end

--- What a child has read is a dependency too.
---@param context heddle.native.Context
---@param request heddle.Request
---@param outcome heddle.Outcome
local function adopt(context, request, outcome)
  local account, known, is_known = outcome.value, script_files.paths(context), {}
  for _, path in ipairs(known) do
    is_known[path] = true
  end
  for _, path in ipairs(account.scripts) do
    known[#known + 1] = not is_known[path] and path or nil
  end
  native.cache.restore_files(context, account.files)
  if account.trace then
    request.trace:merge(account.trace)
  end
  table.move(account.notes, 1, #account.notes, #notes() + 1, notes())
  for _, stream in ipairs { "stdout", "stderr" } do
    if outcome[stream] ~= "" then
      io[stream]:write(outcome[stream])
    end
  end
end

--- Whether the child gave an account. If not, this reports why.
---@param context heddle.native.Context
---@param name string of the file to blame
---@param outcome heddle.Outcome
---@return boolean
local function has_survived(context, name, outcome)
  local problem = outcome.problem or outcome.value and outcome.value.problem
  if problem and problem:find("not enough memory", 1, true) then
    context:report("error", "the compile ran out of memory in its child process", name)
  elseif outcome.problem then
    error(outcome.problem, 0)
  elseif outcome.ending == "finished" then
    return true
  elseif outcome.ending ~= "refused" then
    context:report("error", "the compile " .. child.describe(outcome), name)
  end
  return false
end

---@param context heddle.native.Context
---@param request heddle.Request
---@param is_bounded boolean
---@param work fun(): any
---@return fun(): heddle.Outcome
local function start(context, request, is_bounded, work)
  return child.start(context, is_bounded, function()
    return account_of(context, request.trace, work)
  end)
end

--- Starts work that is trusted, to run beside other work. The result waits, and gives the `value`,
--- the `diagnostics` and any `problem` that was raised; or nothing, after reporting a death.
---@param context heddle.native.Context
---@param request heddle.Request
---@param name string
---@param work fun(): any returns plain data
---@return fun(): table?
function isolation.start(context, request, name, work)
  local wait = start(context, request, false, work)
  return function()
    local outcome = wait()
    if has_survived(context, name, outcome) then
      adopt(context, request, outcome)
      return outcome.value
    end
  end
end

---@param value any
---@param seen table<any, true>
---@return boolean
local function holds_function(value, seen)
  value = type(value) == "function" and Trace.stand_ins[value] or value
  if type(value) == "table" and not seen[value] then
    seen[value] = true
    for _, field in next, value do
      if holds_function(field, seen) then
        return true
      end
    end
  end
  return type(value) == "function"
end

--- Whether the caller expects to see the compile from this process: through an observer, or through
--- a function of its own, whose effects must not depend on the kind of input.
---@param request heddle.Request
---@return boolean
function isolation.is_watched(request)
  local scripts = {
    request.pipeline,
    request.target,
    request.policy,
    request.reflect,
    request.build,
    request.link,
  }
  return request.observe ~= nil or not request.isolate and holds_function(scripts, {})
end

--- Whether a script raised this because it tried to yield. The host would go on from there with IR
--- that the child has not tried, so such a trial does not count.
---@param problem any
---@return boolean
function isolation.is_yield(problem)
  return type(problem) == "string" and problem:find("attempt to yield", 1, true) ~= nil
end

--- Returns or raises what `work` does. It is done in a child. If `is_repeated` says so of its
--- result, that was only a trial, and it is done again here.
---@generic T
---@param context heddle.native.Context
---@param request heddle.Request
---@param name string of the file to blame
---@param work fun(): T?
---@param is_repeated? fun(result: T?): any without it, the result must be plain data
---@return T?
function isolation.run(context, request, name, work, is_repeated)
  if child.is_inside then
    return work()
  end
  local outcome = start(context, request, true, function()
    local result = work()
    return is_repeated and is_repeated(result) and { is_trial = true } or { result = result }
  end)()
  if not has_survived(context, name, outcome) then
    return nil
  end
  local account = outcome.value
  if isolation.is_yield(account.problem) then
    error("a script cannot yield in a compile that a child process takes or tries; see isolate", 0)
  elseif account.problem and is_repeated and is_repeated(nil) or (account.value or {}).is_trial then
    return work()
  end
  adopt(context, request, outcome)
  replay(context, account.diagnostics)
  return (account.value or error(account.problem, 0)).result
end

return isolation
