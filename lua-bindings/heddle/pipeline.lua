-- Runs a pipeline, a Lua function that orders the passes, on a module.
local Editor = require "heddle.pipeline_edits"
local Observer = require "heddle.pipeline_observer"
local Overrides = require "heddle.policy_overrides"
local ReflectMap = require "heddle.reflect_map"
local Rehearsal = require "heddle.rehearsal"
local Trace = require "heddle.trace"
local bounds = require "heddle.bounds"
local check = require "heddle.check"
local loader = require "heddle.pipeline_loader"
local policies = require "heddle.policy"
local script_files = require "heddle.script_files"
local scripts = require "heddle.scripts"
local tables = require "heddle.tables"

local run_with = require("heddle.pipeline_scope").run_with

local pipelines = { load = loader.load, parse = loader.parse }

local DEFAULT_ROUNDS = 16
--- The passes without which there is no machine code, and the settings with which they do least.
local REQUIRED = {
  reflect = {},
  ["lower-foreach"] = { split = 0 },
  ["lower-gang"] = {},
  spread = { grid = 0 },
  ["gang-to-warp"] = {},
  ["libdevice-calls"] = {},
}

---@alias heddle.Pipeline fun(p: heddle.PipelineRun)
--- A pipeline, a pass written in Lua, a file that returns any of these, a list of them, or a string
--- of names as for `--passes=`.
---@alias heddle.Steps heddle.Pipeline|string|table

--- It need not find out whether it changed anything unless that is wanted.
---@alias heddle.Work fun(wants_change: boolean): succeeded: boolean, changed: boolean?

---@class heddle.Step
---@field name string
---@field work? heddle.Work nil if the step does not run this time
---@field minimum? heddle.Work what bisecting cannot leave out

--- What a pipeline is given. Once a step has failed, the later ones do nothing.
---@class heddle.PipelineRun
---@field policy heddle.Policy
---@field reflect table<string, integer|boolean> the pipeline may edit it, but the user's keys win
---@field package module heddle.native.Module
---@field package link fun(file: string): boolean?
---@field package target heddle.native.Target
---@field package reflect_map heddle.ReflectMap
---@field package overrides heddle.Overrides
---@field package lua_passes table<string, true> the names of those that the pipeline has had
---@field package observer heddle.Observer|false
---@field package has_remarks boolean
---@field package editor heddle.Editor|false
---@field package file string|false that of the running pipeline
---@field package depth integer
---@field package changes integer how many steps are known to have changed the module
---@field package wants_change boolean
---@field package is_required boolean
---@field package failed boolean
local Run = {}

local RunClass = {
  __index = function(self, key)
    return key == "reflect" and self.reflect_map.view or Run[key]
  end,
  __newindex = function(self, key, value)
    if key == "reflect" then
      self.reflect_map:add(value)
    else
      check.fail("p.%s cannot be set%s", key, check.suggestion(tostring(key), { reflect = true }))
    end
  end,
}

---@param self any
---@param method string
local function check_self(self, method)
  if getmetatable(self) ~= RunClass then
    check.fail("call it as p:%s(...), with a colon", method)
  end
end

---@param self heddle.PipelineRun
---@param step heddle.Step
local function execute(self, step)
  local succeeded, changed = true, false ---@type boolean, boolean?
  if self.failed then
    return
  elseif self.observer and step.work then
    step.minimum = step.minimum or self.is_required and step.work or nil
    succeeded, changed = self.observer:run(step, self.wants_change)
  elseif self.observer then
    self.observer:pass_over(step)
  elseif step.work then
    succeeded, changed = step.work(self.wants_change)
  end
  self.failed = not succeeded
  self.changes = self.changes + (succeeded and changed and 1 or 0)
end

--- Takes a step through the edits, from the innermost out. An edit never sees its own steps.
---@param self heddle.PipelineRun
---@param step heddle.Step
local function take(self, step)
  local editor = self.editor
  if not editor then
    return execute(self, step)
  end
  local before, replacement, after = editor:match(step.name)
  run_with(self, { editor = editor.outer or false }, function()
    self:include(before)
    if not replacement then
      take(self, step)
    elseif step.work then
      local is_required = self.is_required or step.minimum ~= nil
      run_with(self, { is_required = is_required }, loader.load(replacement))
    end
    self:include(after)
  end)
end

--- Takes a step, and returns whether the module changed at that point of the pipeline.
---@param self heddle.PipelineRun
---@param step heddle.Step
---@return boolean
local function take_and_compare(self, step)
  local changes = self.changes
  run_with(self, { wants_change = true }, function()
    take(self, step)
  end)
  return self.changes > changes
end

---@param self heddle.PipelineRun
---@param name string
---@param settings heddle.Integers the pipeline's own
---@return heddle.Work
local function pass_work(self, name, settings)
  return function()
    local answer = name == "reflect" and self.reflect_map:answerer(self.module)
    ---@return heddle.native.PassChoices
    local function choose(override)
      local chosen = tables.merge(self.policy.passes[name], override.settings, settings)
      local is_skipped = chosen.enabled == 0
      chosen.enabled = nil
      local reflect = answer and answer(override.reflect) or {}
      return { settings = chosen, reflect = reflect, is_skipped = is_skipped }
    end
    local overrides, choices = {}, self.overrides:choices(name)
    for i, function_name in ipairs(tables.sorted_keys(choices)) do
      overrides[i] = choose(choices[function_name])
      overrides[i].name = function_name
    end
    local function answer_host(key, i)
      return self.reflect_map:answer(key, overrides[i] and choices[overrides[i].name].reflect)
    end
    local usual = choose {}
    if answer and self.reflect_map.varied then
      local all = table.move(overrides, 1, #overrides, 2, { usual })
      self.reflect_map:find_deciding(self.module, all)
    end
    return self.module:run_pass(name, usual, overrides, policies.host_passes[name] and answer_host)
  end
end

--- Runs one of Heddle's passes, or one written in Lua. `settings` override the policy's.
---@param name string|heddle.Pass
---@param settings? table<string, any>
---@return boolean changed
function Run:run(name, settings)
  check_self(self, "run")
  if type(name) == "table" then
    local work = require("heddle.pass").prepare(name, settings, self, self.module, self.target)
    self.lua_passes[name.name] = true
    return take_and_compare(self, { name = name.name, work = work })
  end
  ---@cast name string
  local check_settings = policies.pass_settings[name]
  if not check_settings then
    check.fail_unknown("unknown pass", name, policies.pass_settings)
  end
  settings = check_settings(check.table(settings or {}, "settings"), name)
  local step = { name = name }
  local is_enabled = tables.merge(self.policy.passes[name], settings).enabled ~= 0
  if is_enabled or next(self.overrides:choices(name)) then
    step.work = pass_work(self, name, settings)
    step.minimum = REQUIRED[name] and pass_work(self, name, tables.merge(settings, REQUIRED[name]))
  elseif self.has_remarks and not self.failed then
    -- This only lets the remarks say what the pass might have done.
    self.module:run_pass(name, { settings = {}, reflect = {}, is_skipped = true }, {})
  end
  return take_and_compare(self, step)
end

---@param self heddle.PipelineRun
---@param passes any
---@return heddle.Work
local function llvm_work(self, passes)
  check.string(passes, "an LLVM pipeline")
  return function(wants_change)
    return self.module:run_llvm(passes, wants_change)
  end
end

--- Runs LLVM's passes, written as for `opt -passes=`, as a step that is named by that text.
---@param passes string
---@return boolean changed
function Run:llvm(passes)
  check_self(self, "llvm")
  local work = llvm_work(self, passes)
  return take_and_compare(self, { name = (passes:gsub("%s", "")), work = work })
end

--- Joins a list of LLVM's passes on functions, less its false entries, into a pipeline.
---@param list (string|false)[]
---@return string
local function on_functions(list)
  local passes = {}
  for _, pass in ipairs(list) do
    passes[#passes + 1] = pass and check.string(pass, "a pass of a stage") or nil
  end
  return ("function(%s)"):format(table.concat(passes, ","))
end

--- Runs LLVM's passes as a step with a name. Unlike p:llvm, it does not pay to learn of a change.
---@param name string
---@param passes string|(string|false)[]|false a list has passes on functions; false skips the step
---@param minimum? string those that must run in their place when bisecting leaves the step out
function Run:stage(name, passes, minimum)
  check_self(self, "stage")
  if passes == false then
    return self:skip(name)
  end
  take(self, {
    name = check.string(name, "a stage's name"),
    work = llvm_work(self, type(passes) == "table" and on_functions(passes) or passes),
    minimum = minimum and llvm_work(self, minimum),
  })
end

--- Links what the module lacks from a file of IR, as a step that bisecting never leaves out.
---@param name string the step's
---@param file string
function Run:link_needed(name, file)
  check_self(self, "link_needed")
  check.string(file, "the file to link")
  local function work()
    return self.link(file) or false, true
  end
  take(self, { name = check.string(name, "a step's name"), work = work, minimum = work })
end

--- Marks the place of a step that does not run this time, so that edits still find it.
---@param name string
function Run:skip(name)
  check_self(self, "skip")
  take(self, { name = check.string(name, "a step's name") })
end

---@param self heddle.PipelineRun
---@param steps heddle.Steps
---@return heddle.Pipeline
local function load_here(self, steps)
  return loader.load(scripts.beside(steps, self.file or nil))
end

--- Runs another pipeline, or any steps.
---@param steps heddle.Steps
function Run:include(steps)
  check_self(self, "include")
  run_with(self, {}, load_here(self, steps))
end

--- Runs steps that bisecting must not leave out.
---@param steps heddle.Steps
function Run:required(steps)
  check_self(self, "required")
  run_with(self, { is_required = true }, load_here(self, steps))
end

--- The module as text; nil if a step has failed.
---@return string?
function Run:ir()
  check_self(self, "ir")
  local ir = not self.failed and self.module:emit("ir") or nil
  self.failed = not ir
  return ir
end

--- Repeats steps until a round leaves the module as it found it. Steps may undo each other, so it
--- compares the IR and does not ask them.
---@param steps heddle.Steps
---@param most_rounds? integer without it, a module that does not settle gets a warning
---@return boolean settled
---@return integer rounds
function Run:until_unchanged(steps, most_rounds)
  check_self(self, "until_unchanged")
  local pipeline = load_here(self, steps)
  local limit = loader.check_rounds(most_rounds or DEFAULT_ROUNDS, "the number of rounds")
  local function snapshot()
    -- This comment follows the order of LLVM's use lists.
    return ((self:ir() or ""):gsub("; preds = [^\n]*", ""))
  end
  local after = snapshot()
  for round = 1, limit do
    local before = after
    run_with(self, {}, pipeline)
    after = snapshot()
    if self.failed or after == before then
      return not self.failed, round
    end
  end
  if not most_rounds then
    local message = ("repeated steps still changed the module after %d rounds"):format(limit)
    self.failed = not self.module:warn(message)
  end
  return false, limit
end

--- Whether the target has a feature, by LLVM's name for it.
---@param feature string
---@return boolean
function Run:has(feature)
  check_self(self, "has")
  return self.target:has(policies.check_feature(feature, "a feature"))
end

--- The keys that the module asks for now, sorted; none if a step has failed.
---@return string[]
function Run:reflect_keys()
  check_self(self, "reflect_keys")
  local keys = not self.failed and self.module:reflect_keys() or nil
  self.failed = not keys
  keys = keys or {}
  table.sort(keys)
  return keys
end

--- The functions that the module uses and does not define; none if a step has failed.
---@return string[]
function Run:undefined_functions()
  check_self(self, "undefined_functions")
  local names = not self.failed and self.module:undefined_functions() or nil
  self.failed = not names
  return names or {}
end

--- Whether the module came from kernel source, and not only from plain IR.
---@return boolean
function Run:has_gang_code()
  check_self(self, "has_gang_code")
  return self.module:has_gang_code()
end

--- The most blocks in any one function.
---@return integer
function Run:most_blocks()
  check_self(self, "most_blocks")
  return self.module:most_blocks()
end

--- Whether the module now has more instructions than the policy's `large_module`.
---@return boolean
function Run:is_large()
  check_self(self, "is_large")
  return self.module:instruction_count() > self.policy.large_module
end

local check_edits = Editor.checker(scripts.check_steps)

--- Returns a pipeline that runs `base` with steps inserted, replaced or removed.
---@param base heddle.Steps
---@param edits heddle.Edit[]
---@return heddle.Pipeline
function pipelines.edit(base, edits)
  scripts.check_steps(base, "the pipeline")
  edits = check_edits(edits, "edits")
  local function edited(p)
    check_self(p, "include")
    local loaded = {}
    for i, edit in ipairs(edits) do
      loaded[i] = tables.merge(edit, { run = edit.run and load_here(p, edit.run) })
    end
    local editor = Editor.new(loaded, p.editor or nil)
    run_with(p, { editor = editor }, load_here(p, base))
    if not p.failed then
      editor:finish()
    end
  end
  Trace.stand_ins[edited] = { base, edits }
  return edited
end

--- A pipeline other than the policy's may well lack a pass, so there only a near miss is a mistake.
---@param run heddle.PipelineRun
---@param warn fun(message: string)
---@param is_policys_own boolean
local function warn_of_absent_passes(run, warn, is_policys_own)
  for _, name in ipairs(tables.sorted_keys(run.policy.lua_passes)) do
    local suggestion = check.suggestion(name, run.lua_passes)
    if not run.lua_passes[name] and (is_policys_own or suggestion ~= "") then
      warn(("the pipeline has no Lua pass '%s' for the policy to set%s"):format(name, suggestion))
    end
  end
end

--- What earlier runs found, so that a later one does not warn of what they answered or inlined.
---@class heddle.History
---@field asked heddle.Asked
---@field matched table<heddle.Override, true>

---@param unit heddle.Unit
---@param module heddle.native.Module
---@param history? heddle.History
---@return boolean succeeded
---@return heddle.Asked
---@return heddle.Defaults
local function run_pipeline(unit, module, history)
  local _ <close> = script_files.through(unit.context)
  local policy, request = unit.policy, unit.request
  local observer = request.observe and Observer.new(request.observe, module) or false
  if request.observe and not observer then
    return false, {}, {}
  end
  local run = setmetatable({
    policy = policy,
    module = module,
    link = Rehearsal.linker(unit, module),
    target = unit.target,
    reflect_map = ReflectMap.new(policy.reflect, request, history and history.asked or {}),
    overrides = Overrides.new(policy.functions or {}, module, history and history.matched or {}),
    lua_passes = {},
    observer = observer,
    has_remarks = request.remarks or false,
    editor = false,
    file = false,
    depth = 0,
    changes = 0,
    wants_change = false,
    is_required = false,
    failed = false,
  }, RunClass)
  unit.pipeline(run)
  if observer then
    observer:finish(not run.failed)
  end
  local function warn(message)
    run.failed = not module:warn(message) or run.failed
  end
  if not run.failed then
    if request.trace then
      request.trace:add_reflect(run.reflect_map)
    else
      run.reflect_map:finish(warn, history ~= nil)
    end
    run.overrides:finish(warn)
    warn_of_absent_passes(run, warn, not (history or request.pipeline))
  end
  return not run.failed, run.reflect_map.asked, run.reflect_map.defaults
end

---@param unit heddle.Unit
---@param module heddle.native.Module
---@param history? heddle.History given if other pipelines may run on the module
---@return boolean succeeded
---@return heddle.Asked
---@return heddle.Defaults
function pipelines.run(unit, module, history)
  return bounds.call(unit.context, unit.request, run_pipeline, unit, module, history)
end

return pipelines
