-- Explains a compile line by line, and measures the lanes of what a script compiles.
local Unit = require "heddle.unit"
local assembly = require "heddle.explain.assembly"
local check = require "heddle.check"
local compile_counted = require "heddle.explain.counts"
local diagnostics_of = require "heddle.diagnostics"
local intercept = require "heddle.intercept"
local native = require "heddle.native"
local outline_of = require "heddle.explain.outline"
local pipelines = require "heddle.pipeline"
local report = require "heddle.explain.report"
local tables = require "heddle.tables"

local explain = {}

local Explanation = { __name = "heddle.explanation" }
Explanation.__index = Explanation

--- What the command prints.
---@param view? heddle.View
---@return string
function Explanation:text(view)
  check.expect(getmetatable(self) == Explanation, self, "the receiver of text", "an explanation")
  local views = require "heddle.explain.view"
  return require "heddle.explain.text"({ self }, views.check(view or {}, "view"))
end

--- One page that needs no other file.
---@return string
function Explanation:html()
  check.expect(getmetatable(self) == Explanation, self, "the receiver of html", "an explanation")
  return require "heddle.explain.page"({ self }, {})
end

--- For the further compiles of a request: the same code, but nothing is printed or cached.
---@param request heddle.Request
---@return heddle.Request
local function unobserved(request)
  local copy, observe = tables.merge(request), request.observe
  copy.observe = observe and { stop_after = observe.stop_after, bisect = observe.bisect }
  copy.cache, copy.cache_size, copy.cache_version = nil, nil, nil
  return copy
end

---@param context heddle.native.Context
---@param request heddle.Request
---@return heddle.Instruction[]?
---@return heddle.Unit
---@return heddle.native.Module
local function build(context, request)
  local unit, module
  local text = Unit.contain(context, request, function()
    unit, module = Unit.open(context, request, request.is_for_this_machine)
    return unit and module and pipelines.run(unit, module) and module:emit("assembly") or nil
  end, function(made)
    return made
  end)
  ---@cast unit -nil
  ---@cast module -nil
  return text and assembly.read(text, unit.target:has("nvptx")) or nil, unit, module
end

--- The texts that a request holds are not files.
---@param context heddle.native.Context
---@param request heddle.Request
---@return fun(name: string): string?
local function source_reader(context, request)
  return function(name)
    for _, given in ipairs { request, table.unpack(request.link or {}) } do
      local input = Unit.is_lua(given) and require("heddle.builder").prepare(given, request)
        or given
      -- A kernel that is all built has an empty source, under the name of its Lua file.
      if (input.source or "") ~= "" and name == (input.name or "<source>") then
        return input.source
      end
    end
    return (context:find_file(name))
  end
end

--- The last result has the places of the instrumentation points, and is nil for a GPU.
---@param request heddle.Request checked; with `is_for_this_machine`, as heddle.compile builds it
---@return heddle.Explanation?
---@return heddle.Diagnostic[]
---@return table[]?
local function explain_request(request)
  local context <close> = native.context(request)
  local instructions, unit, module =
    build(context, tables.merge(request, { remarks = true, has_line_tables = true }))
  local remarks = instructions and module:remarks()
  local diagnostics = diagnostics_of(context)
  if not (instructions and remarks) then
    return nil, diagnostics
  end

  local is_for_gpu, plain_request = unit.target:has("nvptx"), unobserved(request)
  local plain = build(context, plain_request)
  local _, front = Unit.open(
    context,
    tables.merge(plain_request, { instrument = not is_for_gpu, instruments_statements = true }),
    request.is_for_this_machine
  )
  local functions, places = outline_of(front and front:emit("ir") or "")
  local explanation = setmetatable({
    name = request.file or request.name or request.source and "<source>" or "<built>",
    target = unit.policy.name or unit.policy.cpu,
    cpu = unit.target:cpu(),
    width = unit.policy.width,
    functions = functions,
    is_measured = false,
    is_same_code = assembly.are_same(instructions, plain or {}),
    notes = {},
  }, Explanation)
  if not explanation.is_same_code then
    local note =
      "Keeping the lines changed the code: it has %d instructions, and a plain compile %d."
    table.insert(explanation.notes, note:format(#instructions, #(plain or {})))
  end
  report.fill(explanation, instructions, remarks, source_reader(context, request))
  return explanation, diagnostics, not is_for_gpu and places or nil
end

---@param request heddle.Request checked
---@return heddle.Explanation?
---@return heddle.Diagnostic[]
function explain.request(request)
  if Unit.is_all_ir(request) then
    check.fail("only a kernel can be explained, and every input is IR")
  elseif request.cache or request.cache_size or request.cache_version then
    check.fail("an explanation cannot be cached")
  end
  local explanation, diagnostics = explain_request(request)
  return explanation, diagnostics
end

--- Calls `run` with a hook for heddle.intercept, and explains each kernel that is compiled by it.
---@param run fun(hook: heddle.CompileHook)
---@param choose? fun(request: heddle.Request): heddle.Request? what to compile; nil leaves it be
---@return heddle.Explanation[]
function explain.measure(run, choose)
  local explanations, endings = {}, {}
  run(function(original, compile)
    local request = not Unit.is_all_ir(original) and (choose or tables.merge)(original)
    if not request then
      return compile(original)
    end
    local loaded = tables.merge(unobserved(request), { is_for_this_machine = true })
    local explanation, diagnostics, places = explain_request(loaded)
    if not explanation then
      return nil, diagnostics
    end
    explanations[#explanations + 1] = explanation
    if not places or request.instrument then
      local reason = places and "it has instrumentation of its own" or "it is for a GPU"
      table.insert(explanation.notes, ("Its lanes were not measured, as %s."):format(reason))
      return compile(request)
    end
    -- Counting makes other code, with other warnings, so the script gets those of the real build.
    local program, problems, read =
      compile_counted(tables.merge(unobserved(request), { hide_warnings = true }), compile)
    endings[#endings + 1] = function()
      local points, is_full = read()
      report.add_counts(explanation, places, points)
      explanation.notes[#explanation.notes + 1] = is_full and "It has too many points to count all."
        or not points[1] and "The script never called it."
        or nil
    end
    return program, program and diagnostics or problems
  end)
  for _, ending in ipairs(endings) do
    ending()
  end
  return explanations
end

--- Explains and measures what a function compiles.
---@param body function
---@param ... any
---@return heddle.Explanation[]
function explain.call(body, ...)
  local arguments = table.pack(...)
  return explain.measure(function(hook)
    intercept.call(hook, body, table.unpack(arguments, 1, arguments.n))
  end)
end

return explain
