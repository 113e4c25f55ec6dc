-- Runs one pipeline inside another, with some fields of the run changed for as long as that takes.
local check = require "heddle.check"

local scope = { MOST_NESTING = 64 }

local Saved = {}

function Saved:__close()
  for field, value in pairs(self.fields) do
    self.run[field] = value
  end
end

--- Runs a pipeline with some fields changed, and restores them even if it raises.
---@param run table a heddle.PipelineRun
---@param fields table<string, any>
---@param pipeline heddle.Pipeline
function scope.run_with(run, fields, pipeline)
  if run.depth == scope.MOST_NESTING then
    check.fail("a pipeline runs itself, or is nested more than %d deep", scope.MOST_NESTING)
  end
  fields.depth = run.depth + 1
  local saved <close> = setmetatable({ run = run, fields = {} }, Saved)
  for field, value in pairs(fields) do
    saved.fields[field], run[field] = run[field], value
  end
  pipeline(run)
end

return scope
