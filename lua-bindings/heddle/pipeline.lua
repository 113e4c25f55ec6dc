-- Runs a pipeline, a Lua function that orders the passes, on a module.
local check = require "heddle.check"
local policies = require "heddle.policy"
local scripts = require "heddle.scripts"
local tables = require "heddle.tables"

local pipelines = {}

---@alias heddle.Pipeline fun(p: heddle.PipelineRun)

--- What a pipeline is given. Once a step has failed, the later ones do nothing.
---@class heddle.PipelineRun
---@field policy heddle.Policy
---@field reflect table<string, integer|boolean> the pipeline may edit it, but the user's keys win
---@field package module heddle.native.Module
---@field package target heddle.native.Target
---@field package user_reflect heddle.Integers?
---@field package failed boolean
local Run = {}
Run.__index = Run

---@param self any
---@param method string
local function check_self(self, method)
  if getmetatable(self) ~= Run then
    check.fail("call it as p:%s(...), with a colon", method)
  end
end

--- Runs one of Heddle's passes. `settings` override the policy's.
---@param name string
---@param settings? table<string, integer|boolean>
---@return boolean changed
function Run:run(name, settings)
  check_self(self, "run")
  local check_settings = policies.pass_settings[name]
  if not check_settings then
    check.fail_unknown("unknown pass", name, policies.pass_settings)
  end
  settings = tables.merge(self.policy.passes[name], check.table(settings or {}, "settings"))
  settings = check_settings(settings, name)
  if self.failed then
    return false
  end
  local reflect = tables.merge(check.integers(self.reflect, "p.reflect"), self.user_reflect)
  local succeeded, changed = self.module:run_pass(name, settings, reflect)
  self.failed = not succeeded
  return succeeded and changed
end

--- Runs LLVM's passes, written as for `opt -passes=`.
---@param passes string
function Run:llvm(passes)
  check_self(self, "llvm")
  check.string(passes, "an LLVM pipeline")
  self.failed = self.failed or not self.module:run_llvm(passes)
end

--- Whether the target has a feature, by LLVM's name for it.
---@param feature string
---@return boolean
function Run:has(feature)
  check_self(self, "has")
  return self.target:has(check.string(feature, "a feature"))
end

---@param reference string|heddle.Pipeline
---@return heddle.Pipeline
function pipelines.load(reference)
  local pipeline, file = scripts.load("pipeline", reference)
  check.expect(
    type(pipeline) == "function",
    pipeline,
    ("%s: a pipeline"):format(file),
    "a function"
  )
  return pipeline
end

---@param unit heddle.Unit
---@param module heddle.native.Module
---@return boolean succeeded
function pipelines.run(unit, module)
  local run = setmetatable({
    policy = unit.policy,
    reflect = tables.merge(unit.policy.reflect, unit.request.reflect),
    module = module,
    target = unit.target,
    user_reflect = unit.request.reflect,
    failed = false,
  }, Run)
  unit.pipeline(run)
  return not run.failed
end

return pipelines
