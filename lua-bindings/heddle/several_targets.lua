-- Compiles one source for several targets at once, and makes the dispatcher that joins them.
local Unit = require "heddle.unit"
local tables = require "heddle.tables"

local several_targets = {}

--- The request for one of the targets that --target names.
---@param settings heddle.Settings
---@param named heddle.NamedTarget
---@return heddle.Settings
function several_targets.narrow(settings, named)
  local request = tables.merge(settings, { target = named.target, width = named.width })
  if named.element_bytes then
    local defines = settings.defines or {}
    request.defines = { "TARGET_ELEMENT_WIDTH=" .. named.element_bytes }
    table.move(defines, 1, #defines, 2, request.defines)
  end
  return request
end

--- Returns each target's outputs by its suffix, and the dispatcher's under "".
---@param context heddle.native.Context
---@param settings heddle.Settings
---@param kinds heddle.Output[]
---@param diagnostics heddle.Diagnostic[] gains those that the context will not have
---@return table<string, table<heddle.Output, string>>?
function several_targets.translate(context, settings, kinds, diagnostics)
  local parts = {}
  for i, named in ipairs(settings.targets) do
    local unit, kernel = Unit.open(context, several_targets.narrow(settings, named))
    local module = kernel
    if unit and kernel and settings.variants then
      module = require("heddle.family_outputs").outline(unit, kernel)
    end
    if not module then
      return nil
    end
    parts[i] = { unit = unit, kernel = kernel, module = module, suffix = named.suffix }
  end
  local baseline = Unit.new(context, { target = "sse2", changes = settings.changes })
  local dispatcher = baseline.target:dispatcher(parts)
  if not dispatcher then
    return nil
  end

  local waits, results = {}, {}
  for i, part in ipairs(parts) do
    local name = Unit.name_of(settings)
    waits[i] = require("heddle.isolation").start(context, settings, name, function()
      return part.unit:finish(part.kernel, kinds, part.suffix)
    end)
    -- What is printed while a pipeline is watched must not be mixed.
    results[i] = settings.observe and (waits[i]() or {})
  end
  local all, problem, is_whole = { [""] = {} }, nil, true
  for i, part in ipairs(parts) do
    local result = results[i] or waits[i]() or {}
    local reported = result.diagnostics or {}
    table.move(reported, 1, #reported, #diagnostics + 1, diagnostics)
    all[part.suffix], problem = result.value, problem or result.problem
    is_whole = is_whole and result.value ~= nil
  end
  if problem then
    error(problem, 0)
  end
  for _, kind in ipairs(kinds) do
    all[""][kind] = is_whole and dispatcher:emit(kind)
    is_whole = all[""][kind]
  end
  return is_whole and all or nil
end

return several_targets
