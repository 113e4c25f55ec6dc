-- The Lua side of hd_compile and hd_translate, which run it in a state of its own.
local ReflectMap = require "heddle.reflect_map"
local Unit = require "heddle.unit"
local bounds = require "heddle.bounds"
local check = require "heddle.check"
local guest = require "heddle.guest"
local lazy = require "heddle.lazy"
local requests = require "heddle.request"
local script_files = require "heddle.script_files"
local scripts = require "heddle.scripts"
local tables = require "heddle.tables"

---@module "heddle.policy"
local policies = lazy "heddle.policy"

local DEFAULT_LIMITS = { script_seconds = 5, script_bytes = 256 << 20 }

---@class heddle.HostScript
---@field name? string
---@field text? string

--- An HdOptions.
---@class heddle.HostOptions: heddle.ScriptLimits
---@field name? string
---@field source? string
---@field is_built boolean
---@field defines string[]
---@field include_paths string[]
---@field target heddle.HostScript
---@field pipeline heddle.HostScript
---@field reflect heddle.HostScript
---@field reflect_values { key: string, value: integer }[]
---@field specializations { export: string, parameter: string, numbers: number[] }[]
---@field passes { name: string, options: { name: string, least: integer, most: integer }[] }[]
---@field more? string
---@field is_variant boolean
---@field has_debug_info boolean
---@field cache_folder? string
---@field isolate? boolean
---@field gpu? heddle.Gpu

--- What a request calls a script. Text goes into `texts`, under a name that passes for a path.
---@param options heddle.HostOptions
---@param field string
---@param texts table<string, string>
---@return string?
local function reference_to(options, field, texts)
  local name, text = options[field].name, options[field].text
  if not text then
    return name
  end
  local reference = name and scripts.is_path(name) and name or ("<%s>"):format(name or field)
  if texts[reference] then
    check.fail("two scripts are called '%s'", name)
  end
  texts[reference] = text
  guest.call_by_name(reference, name)
  return reference
end

---@param options heddle.HostOptions
---@param reference string?
---@return heddle.Reflect?
local function reflect_of(options, reference)
  local map = reference
    and ReflectMap.check(script_files.run(reference), reference .. ": a reflect map")
  local values = {}
  for _, pair in ipairs(options.reflect_values) do
    values[pair.key] = pair.value
  end
  return next(values) and ReflectMap.overlay(map, values) or map
end

---@param options heddle.HostOptions
---@return heddle.Specialization?
local function specialization_of(options)
  local exports = {}
  for _, entry in ipairs(options.specializations) do
    exports[entry.export] = exports[entry.export] or {}
    exports[entry.export][entry.parameter] = entry.numbers
  end
  return next(exports) and exports or nil
end

---@param options heddle.HostOptions
local function add_passes(options)
  for _, pass in ipairs(options.passes) do
    if policies.pass_settings[pass.name] or scripts.is_stock("pipeline", pass.name) then
      check.fail("there is already a pass or a pipeline called '%s'", pass.name)
    end
    local limits = {}
    for _, option in ipairs(pass.options) do
      limits[option.name] = option
    end
    policies.add_pass(pass.name, limits)
    policies.host_passes[pass.name] = true
  end
end

---@param options heddle.HostOptions
---@param texts table<string, string>
---@return heddle.Request
local function request_of(options, texts)
  if options.is_built and not (options.name or options.source) then
    options.name, options.source = "<built>", ""
  elseif not (options.name or options.source or options.more) then
    check.fail("the options give neither a name nor a source")
  end
  local is_ir = options.source and Unit.is_ir { file = options.name }
  local given = {
    [options.source and "name" or "file"] = options.name,
    [is_ir and "ir" or "source"] = options.source,
    include_paths = options.include_paths[1] and options.include_paths,
    target = reference_to(options, "target", texts),
    pipeline = reference_to(options, "pipeline", texts),
    reflect = reflect_of(options, reference_to(options, "reflect", texts)),
    specialize = specialization_of(options),
    debug_info = options.has_debug_info or nil,
    cache = options.cache_folder,
    gpu = options.gpu,
    isolate = options.isolate,
    script_seconds = options.script_seconds,
    script_bytes = options.script_bytes,
  }
  -- To Lua, "--target=avx2" is a comment.
  if options.more and options.more:find("^%s*%-%-?%a") then
    check.fail('options.more takes Lua\'s fields, as in "width = 16", and no flags')
  end
  texts["<more>"] = options.more and ("return { %s\n}"):format(options.more)
  local more = options.more and script_files.run("<more>") or {}
  for _, field in ipairs(tables.sorted_keys(more)) do
    if given[field] ~= nil then
      check.fail("<more>: options.%s is already given by another field of the options", field)
    end
  end
  local request = requests.check(tables.merge(given, more))
  if options.defines[1] then
    local defines = request.defines or {}
    request.defines = table.move(options.defines, 1, #options.defines, #defines + 1, defines)
  end
  request.script_texts, request.host_passes = texts, options.passes[1] and options.passes
  if options.is_built and Unit.is_ir(request) then
    check.fail("options.build adds to a kernel, but the input is IR")
  end
  request.is_built = options.is_built or nil
  request.varied = options.is_variant and {} or nil
  for _, pair in ipairs(request.varied and options.reflect_values or {}) do
    request.varied[pair.key] = true
  end
  return Unit.check_whole(request)
end

--- A compile that runs only Heddle's own Lua is spared the cost of the limits.
---@param options heddle.HostOptions
---@return boolean
local function has_scripts(options)
  for _, script in ipairs { options.target, options.pipeline, options.reflect } do
    if script.text or script.name and not script.name:find("^[%w-]+$") then
      return true
    end
  end
  return (options.more or options.reflect.name) ~= nil or Unit.is_lua { file = options.name }
end

---@param context heddle.native.Context
---@param options heddle.HostOptions
---@param kind heddle.Output?
---@return heddle.native.Program|string|nil
local function compile(context, options, kind)
  local texts = {}
  script_files.set_default(context, texts)
  add_passes(options)
  local defaults = has_scripts(options) and DEFAULT_LIMITS or {}
  local request = bounds.call(context, tables.merge(defaults, options), request_of, options, texts)
  request = tables.merge(defaults, request)
  context:configure(request)
  if not kind then
    return (Unit.load(context, request))
  end
  local outputs = Unit.translate(context, request, { kind })
  return outputs and outputs[kind]
end

--- Gives no result only after an error has been reported.
---@param context heddle.native.Context
---@param options heddle.HostOptions
---@param kind heddle.Output? nil to load a program
---@return heddle.native.Program|string|nil
return function(context, options, kind)
  return guest.run(context, compile, context, options, kind)
end
