-- One module on its way through the compiler, for the Lua API and the command alike. A step that
-- fails returns nil, and leaves the reason in the context's diagnostics.
local ReflectMap = require "heddle.reflect_map"
local Rehearsal = require "heddle.rehearsal"
local bounds = require "heddle.bounds"
local check = require "heddle.check"
local lazy = require "heddle.lazy"
local native = require "heddle.native"
local script_files = require "heddle.script_files"
local specialize = require "heddle.specialize"
local tables = require "heddle.tables"

---@module "heddle.pipeline"
local pipelines = lazy "heddle.pipeline"
---@module "heddle.policy"
local policies = lazy "heddle.policy"

---@alias heddle.Output "object"|"assembly"|"ir"|"bitcode"|"header"|"preprocessed"

--- A kernel or some IR.
---@class heddle.Input
---@field source? string
---@field ir? string text or bitcode
---@field file? string IR if it ends in .ll or .bc, and otherwise a kernel
---@field name? string
---@field only_needed? boolean link only what the module refers to
---@field is_ir? boolean of a file, whatever its name
---@field build? fun(k: heddle.Kit) adds to the kernel, or is all of it
---@field is_built? boolean a C host's builder adds to it

--- What to compile and how. A unit's has been checked, and its `defines` are a list.
---@class heddle.Request: heddle.Input, heddle.ScriptLimits
---@field link? heddle.Input[]
---@field defines? table
---@field include_paths? string[]
---@field disable_assertions? boolean
---@field debug_info? boolean
---@field dwarf_version? integer
---@field instrument? boolean
---@field remarks? boolean
---@field instruments_statements? boolean for `explain`
---@field has_line_tables? boolean for `explain`
---@field specialize? heddle.Specialization
---@field llvm_intrinsics? boolean
---@field wrap_signed_int? boolean
---@field is_preprocessed? boolean
---@field changes? heddle.Policy a last layer, from the command's flags
---@field math_lib? "default"|"fast"|"system"
---@field fast_math? "legacy"|"balanced"|"aggressive"
---@field disable_fma? boolean
---@field deterministic? boolean
---@field target? string|heddle.Policy
---@field policy? string|heddle.Policy
---@field cpu? string
---@field symbols? table<string, lightuserdata|function>
---@field gpu? heddle.Gpu
---@field is_for_this_machine? boolean it will be loaded, and nothing is written
---@field width? integer
---@field codegen_level? integer
---@field pipeline? heddle.Steps
---@field reflect? heddle.Reflect
---@field variants? heddle.MapSet
---@field family_name? string
---@field varied? table<string, true> the keys of `reflect` in which variants differ
---@field is_in_family? boolean
---@field observe? heddle.Observation
---@field read_file? fun(path: string): string?
---@field script_texts? table<string, string> the Lua that a C host gave as text, by its names
---@field host_passes? table[] those that a C host added, if any
---@field cache? string the folder
---@field cache_size? integer
---@field cache_version? string vouches for what cannot be fingerprinted
---@field trace? heddle.Trace set by the cache
---@field isolate? boolean whether to compile in a child process; by default, for IR and intrinsics
---@field time_limit? number in seconds
---@field memory_limit? integer in bytes, for a child
---@field cancel? fun(): boolean?
---@field hide_warnings? boolean
---@field hide_performance_warnings? boolean
---@field warnings_are_errors? boolean

---@class heddle.Unit
---@field context heddle.native.Context
---@field request heddle.Request
---@field policy heddle.Policy
---@field pipeline heddle.Pipeline
---@field target heddle.native.Target
---@field is_implied? boolean the target is that of the IR
local Unit = {}
Unit.__index = Unit

--- Raises if the request's policy or pipeline is at fault.
---@param context heddle.native.Context
---@param request heddle.Request
---@return heddle.Unit
function Unit.new(context, request)
  local _ <close> = script_files.through(context)
  local policy = policies.resolve(request)
  local pipeline = pipelines.load(policy.pipeline)
  local target = policies.create_target(context, policy)
  return setmetatable({
    context = context,
    request = request,
    policy = policies.tune(policy, target),
    pipeline = pipeline,
    target = target,
  }, Unit)
end
Unit.new = bounds.stage(Unit.new)

--- For IR that was given no target: the policy follows the module, and only guides the passes.
---@param context heddle.native.Context
---@param request heddle.Request
---@param module heddle.native.Module
---@return heddle.Unit
local function imply(context, request, module)
  local _ <close> = script_files.through(context)
  local target = module:target()
  local base = target:has("nvptx") and { extends = "nvptx", cpu = target:cpu() }
    or { name = "generic", cpu = "x86-64", width = 4 }
  local policy = policies.resolve(tables.merge(request, { target = base }))
  if request.width or policy.features or policy.tune_cpu then
    error("a width, features and a CPU to tune for need a target to go with the IR", 0)
  end
  local fields = { "vector_bits", "frame_pointer", "function_sections", "stack_protector" }
  for _, field in ipairs(fields) do
    if policy[field] and policy[field] ~= "none" then
      error(("the choice of %s needs a target to go with the IR"):format(field:gsub("_", " ")), 0)
    end
  end
  module:set_codegen_level(policy.codegen_level)
  return setmetatable({
    context = context,
    request = request,
    policy = policy,
    pipeline = pipelines.load(policy.pipeline),
    target = target,
    is_implied = true,
  }, Unit)
end

--- The unit for a module that has been linked since, which may have given it a triple.
---@param module heddle.native.Module
---@return heddle.Unit
function Unit:follow(module)
  return self.is_implied and bounds.stage(imply)(self.context, self.request, module) or self
end

---@param input heddle.Input
---@return boolean
function Unit.is_ir(input)
  local suffix = (input.file or ""):sub(-3)
  return input.ir ~= nil or input.is_ir or suffix == ".ll" or suffix == ".bc"
end

---@param input heddle.Input
---@return boolean
function Unit.is_lua(input)
  return (input.file or ""):sub(-4) == ".lua"
end

---@param input heddle.Input
---@return string
function Unit.name_of(input)
  return input.file or input.name or (input.ir and "<ir>" or "<source>")
end

---@param input heddle.Input
---@param is_whole_program boolean
---@return heddle.native.Source
function Unit:source(input, is_whole_program)
  local is_main, build = input == self.request, nil
  if input.build or Unit.is_lua(input) then
    input, build = require("heddle.builder").prepare(input, self.request)
  end
  return {
    name = Unit.name_of(input),
    text = input.source,
    build = build,
    is_built = input.is_built,
    defines = self.request.defines or {},
    include_paths = self.request.include_paths or {},
    is_whole_program = is_whole_program,
    is_preprocessed = self.request.is_preprocessed,
    allows_intrinsics = self.request.llvm_intrinsics,
    wraps_signed_integers = self.request.wrap_signed_int,
    disables_assertions = self.request.disable_assertions,
    -- Linked sources have exports of their own, which are left general.
    specializations = specialize.list(is_main and self.request.specialize or nil),
    is_instrumented = self.request.instrument,
    has_remarks = self.request.remarks,
    instruments_statements = self.request.instruments_statements,
    has_line_tables = self.request.has_line_tables,
    dwarf_version = self.request.dwarf_version or (self.request.debug_info and 5 or 0),
    math_library = self.request.math_lib,
    fast_math = self.request.fast_math,
    disables_fma = self.request.disable_fma,
    is_deterministic = self.request.deterministic,
  }
end

---@param module heddle.native.Module
---@param input heddle.Input
---@return boolean succeeded
function Unit:link(module, input)
  if Unit.is_ir(input) then
    return module:link_ir(Unit.name_of(input), input.ir, input.only_needed)
  end
  local other = self.target:module(self:source(input, false))
  if not other then
    return false
  end
  local succeeded = module:link(other, input.only_needed)
  other:close()
  return succeeded
end

---@param request heddle.Request
---@return boolean
function Unit.is_all_ir(request)
  for _, input in ipairs(request.link or {}) do
    if not Unit.is_ir(input) then
      return false
    end
  end
  return Unit.is_ir(request)
end

--- Whether the request is one for a child process.
---@param request heddle.Request
---@return boolean
function Unit.is_isolated(request)
  if request.isolate ~= nil or request.memory_limit then
    return request.isolate ~= false
  end
  for _, input in ipairs(request.link or {}) do
    if Unit.is_ir(input) then
      return true
    end
  end
  return request.llvm_intrinsics or Unit.is_ir(request)
end

--- Does work in a child process if the request is isolated; see `isolation.run`.
---@generic T
---@param context heddle.native.Context
---@param request heddle.Request
---@param work fun(): T?
---@param is_repeated? fun(result: T?): any
---@return T?
function Unit.contain(context, request, work, is_repeated)
  return bounds.until_stopped(context, request, function()
    local is_isolated = Unit.is_isolated(request) or Rehearsal.has_linked[context]
    local _ <close> = Rehearsal.offer(not is_isolated and request.isolate == nil and work or nil)
    if not is_isolated then
      return work()
    end
    local name = Unit.name_of(request)
    return require("heddle.isolation").run(context, request, name, work, is_repeated)
  end)
end

--- For a compile in one go. A module is spared this, as a kernel may be linked into it later.
---@param request heddle.Request
---@return any request
function Unit.check_whole(request)
  if (request.cache_size or request.cache_version) and not request.cache then
    check.fail("options.cache_size and options.cache_version need options.cache")
  elseif request.remarks then
    check.fail("options.remarks is for heddle.module, whose modules give them")
  end
  for _, field in
    ipairs(Unit.is_all_ir(request) and { "defines", "include_paths", "specialize" } or {})
  do
    if next(request[field] or {}) then
      check.fail("options.%s needs a kernel source, but every input is IR", field)
    end
  end
  return request
end

--- Reads the request's inputs and links them.
---@param context heddle.native.Context
---@param request heddle.Request
---@param is_whole_program? boolean nothing will be linked with it afterwards
---@return heddle.Unit?
---@return heddle.native.Module?
function Unit.open(context, request, is_whole_program)
  local _ <close> = script_files.through(context)
  local unit, module
  if Unit.is_all_ir(request) and not policies.names_machine(request) then
    module = context:read(Unit.name_of(request), request.ir)
    unit = module and imply(context, request, module)
  elseif Unit.is_ir(request) then
    unit, module = Unit.new(context, request), context:read(Unit.name_of(request), request.ir)
    module = module and module:set_target(unit.target) and module or nil
  else
    unit = Unit.new(context, request)
    module =
      unit.target:module(unit:source(request, is_whole_program and not request.link or false))
  end
  if not (unit and module) then
    return nil
  end
  for _, input in ipairs(request.link or {}) do
    if not unit:link(module, input) then
      return nil
    end
  end
  return request.link and unit:follow(module) or unit, module
end
Unit.open = bounds.stage(Unit.open)

--- The same unit, for a request that differs only in what its pipeline is told.
---@param request heddle.Request
---@return heddle.Unit
function Unit:with(request)
  return setmetatable(tables.merge(self, { request = request }), Unit)
end

---@param kinds heddle.Output[]
---@return boolean
function Unit.needs_passes(kinds)
  return not (#kinds == 1 and kinds[1] == "header")
end

--- Runs the pipeline, and returns the bytes of each kind of output, or none of them.
---@param module heddle.native.Module
---@param kinds heddle.Output[]
---@param suffix? string of its target, behind a dispatcher
---@return table<heddle.Output, string>?
function Unit:finish(module, kinds, suffix)
  if self.request.variants then
    return require("heddle.family_outputs").finish(self, module, kinds, suffix)
  elseif Unit.needs_passes(kinds) and not pipelines.run(self, module) then
    return nil
  end
  return Unit.emit(module, kinds)
end

---@param module heddle.native.Module
---@param kinds heddle.Output[]
---@return table<heddle.Output, string>?
function Unit.emit(module, kinds)
  local outputs = {}
  for _, kind in ipairs(kinds) do
    outputs[kind] = module:emit(kind)
    if not outputs[kind] then
      return nil
    end
  end
  return outputs
end

--- Returns what `make` does, in a child process if the request is isolated, unless the request
--- names a cache that has it already.
---@generic T
---@param context heddle.native.Context
---@param request heddle.Request
---@param product string names what is made
---@param make fun(request: heddle.Request): T?
---@return T?
function Unit.through_cache(context, request, product, make)
  local function contained(inner)
    return Unit.contain(context, inner, function()
      return make(inner)
    end, function(result)
      return result and result.simulated or require("heddle.isolation").is_watched(request)
    end)
  end
  if not request.cache then
    return contained(request)
  end
  return require("heddle.cache").fetch(context, request, product, contained)
end

--- Opens and finishes, in this process and with no cache. "preprocessed" must stand alone.
---@param context heddle.native.Context
---@param request heddle.Request
---@param kinds heddle.Output[]
---@return table<heddle.Output, string>?
function Unit.make_outputs(context, request, kinds)
  if kinds[1] ~= "preprocessed" then
    local unit, module = Unit.open(context, request)
    return unit and module and unit:finish(module, kinds)
  elseif Unit.is_ir(request) or request.link then
    error("only one kernel source can be preprocessed", 0)
  end
  local unit = Unit.new(context, request)
  local text = unit.target:preprocess(unit:source(request, false))
  return text and { preprocessed = text }
end

---@param context heddle.native.Context
---@param request heddle.Request
---@param kinds heddle.Output[]
---@return table<heddle.Output, string>?
function Unit.translate(context, request, kinds)
  if request.symbols then
    error("options.symbols is for code that is loaded; a linker finds an output's symbols", 0)
  end
  return Unit.through_cache(context, request, table.concat(kinds, " "), function(inner)
    return Unit.make_outputs(context, inner, kinds)
  end)
end

--- A program that is ready to load. One that is simulated has no image, and is loaded already.
---@class heddle.Loadable
---@field image? string
---@field is_for_gpu? boolean
---@field asked? heddle.Asked of a variant
---@field defaults? heddle.Defaults likewise
---@field simulated? table what the module's `simulate` returned

---@param module heddle.native.Module
---@return heddle.Loadable?
function Unit:prepare(module)
  if not self.policy.simulation then
    local image = module:emit_image()
    return image and { image = image, is_for_gpu = self.target:has("nvptx") }
  elseif self.request.trace then
    self.request.trace.obstacle = "its target is simulated"
  end
  local simulated = table.pack(module:simulate(self.policy.simulation))
  return simulated[1] and { simulated = simulated }
end

--- Runs the pipeline, and prepares.
---@param module heddle.native.Module
---@return heddle.Loadable?
function Unit:optimize_to_load(module)
  local succeeded, asked, defaults = pipelines.run(self, module)
  if not (succeeded and self.request.varied) then
    return succeeded and self:prepare(module) or nil
  end
  local keys = {}
  for key, asker in pairs(asked) do
    keys[#keys + 1] = ReflectMap.decides(asker) and key or nil
  end
  module:set_deciding_keys { keys = keys }
  local loadable = self:prepare(module)
  return loadable and tables.merge(loadable, { asked = asked, defaults = defaults })
end

--- Programs that name no GPU share one context. If it cannot be had, the core says why.
---@param context heddle.native.Context
---@param loadable heddle.Loadable?
---@param gpu heddle.Gpu?
---@return heddle.native.Program?
---@return table<string, function>? exports
function Unit.load_prepared(context, loadable, gpu)
  if loadable and loadable.simulated then
    return loadable.simulated[1], loadable.simulated[2]
  elseif loadable then
    local shared <close> = not gpu and loadable.is_for_gpu and native.gpu() or nil
    return context:load_image(loadable.image, gpu or shared)
  end
end

--- Compiles a program for this machine, without the cache.
---@param context heddle.native.Context
---@param request heddle.Request
---@return heddle.Loadable?
function Unit.make_loadable(context, request)
  local unit, module =
    Unit.open(context, tables.merge(request, { is_for_this_machine = true }), true)
  return unit and module and unit:optimize_to_load(module)
end

---@param context heddle.native.Context
---@param request heddle.Request
---@return heddle.native.Program?
---@return table<string, function>? exports
function Unit.load(context, request)
  local loadable = Unit.through_cache(context, request, "program", function(inner)
    return Unit.make_loadable(context, inner)
  end)
  return Unit.load_prepared(context, loadable, request.gpu)
end

return Unit
