-- Policies: tables that describe a target and the choices made for it. This checks them, and
-- flattens a chain of them into one.
local ReflectMap = require "heddle.reflect_map"
local Trace = require "heddle.trace"
local check = require "heddle.check"
local native = require "heddle.native"
local scripts = require "heddle.scripts"
local tables = require "heddle.tables"

local policies = {}

---@class heddle.Policy
---@field extends? string|heddle.Policy
---@field name? string
---@field isa? string what follows ISPC_TARGET_ in the predefined macro
---@field cpu? string
---@field features? string
---@field tune_cpu? string
---@field requires? string[] features that the CPU must have
---@field width? integer
---@field codegen_level? integer
---@field vector_bits? integer no wider register is used
---@field unroll? boolean false asks the pipeline to leave loops as they are
---@field large_module? integer with more instructions, a module is given less code growth
---@field frame_pointer? boolean
---@field function_sections? boolean
---@field stack_protector? "none"|"on"|"strong"|"all"
---@field pipeline? heddle.Steps
---@field libdevice? string the path of libdevice.10.bc
---@field reflect? heddle.Reflect
---@field passes? table<string, any> the settings of each, or whether it is enabled
---@field lua_passes? table<string, any> the same for passes written in Lua
---@field functions? heddle.Override[]
---@field simulation? heddle.Simulation loads a GPU's code into its simulation

---@class heddle.Simulation
---@field blocks? integer
---@field seed? integer
---@field max_steps? integer
---@field allow_races? boolean

local DEFAULTS = { name = "custom", codegen_level = 2, large_module = 10000, pipeline = "release" }
local SIMULATION_DEFAULTS = { blocks = 3, seed = 1, max_steps = 1000000000 }
-- Scalar accesses beat gathers on Zen 1 to 4, on Haswell and Atom cores, and from Skylake to Rocket
-- Lake, whose microcode slows gathers against Downfall.
local SLOW_GATHERS = [[ znver1 znver2 znver3 znver4 haswell core-avx2 sierraforest skylake skx
  skylake-avx512 cascadelake cooperlake icelake-client icelake-server tigerlake rocketlake ]]
local BEST_FIRST = {
  "avx512gnr",
  "avx512spr",
  "avx512icl",
  "avx512",
  "avx512knl",
  "avx2vnni",
  "avx2",
  "avx",
  "sse4",
  "sse4.1",
  "sse2",
}
policies.BEST_FIRST = BEST_FIRST
local MAX_CHAIN = 32

--- In place of a pass's settings, a boolean is short for { enabled = that }.
---@param settings any
---@return any
local function spell_out(settings)
  return type(settings) == "boolean" and { enabled = settings } or settings
end

policies.spell_out = spell_out

--- The checker of each pass's settings.
---@type table<string, heddle.Checker>
policies.pass_settings = {}
--- Those of them that a C host has added.
---@type table<string, true>
policies.host_passes = {}

---@param name string
---@param options table<string, { least: integer, most: integer }>
function policies.add_pass(name, options)
  local checkers = { enabled = check.range(0, 1) }
  for option, limits in pairs(options) do
    checkers[option] = check.range(limits.least, limits.most)
  end
  local check_settings = check.fields(checkers)
  policies.pass_settings[name] = function(value, what)
    return check_settings(spell_out(value), what)
  end
end

for name, options in pairs(native.passes()) do
  policies.add_pass(name, options)
end
local check_passes = check.fields(policies.pass_settings)

--- Only a pass knows its settings, so they are checked when the pipeline reaches it.
local check_lua_passes = check.map(function(settings, what)
  return check.table(spell_out(settings), what)
end)

local FEATURES = native.features()
FEATURES.nvptx = true

--- A feature of any architecture, so that one pipeline can serve them all.
---@type heddle.Checker
function policies.check_feature(value, what)
  local name = check.string(value, what)
  if not (FEATURES[name] or name:find("^sm_%d+$") or name:find("^ptx%d+$")) then
    check.fail_unknown("unknown feature", name, FEATURES)
  end
  return name
end

---@type heddle.Checker
local function check_features(value, what)
  for name in check.string(value, what):gmatch("[-+]([^,]*)") do
    policies.check_feature(name, what)
  end
  return value
end

local check_override_fields = check.fields {
  name = check.string,
  pattern = check.string,
  passes = check_passes,
  reflect = ReflectMap.check,
}

---@type heddle.Checker
local function check_override(value, what)
  if value == nil then
    check.fail(
      "%s is missing: the overrides are a list of { name = ... } or { pattern = ... }",
      what
    )
  end
  local override = check_override_fields(value, what)
  if (override.name == nil) == (override.pattern == nil) then
    check.fail("%s must give either name or pattern", what)
  elseif override.passes and override.passes.reflect then
    check.fail("%s.passes cannot choose for reflect, which runs on all functions or none", what)
  end
  return override
end

---@type table<string, heddle.Checker>
policies.fields = {
  extends = scripts.reference_to("table"),
  name = check.string,
  isa = check.string,
  cpu = check.string,
  features = check_features,
  tune_cpu = check.string,
  requires = check.list(policies.check_feature),
  width = check.one_of(4, 8, 16, 32, 64),
  codegen_level = check.one_of(0, 1, 2, 3),
  vector_bits = check.one_of(256, 512),
  unroll = check.boolean,
  large_module = check.integer,
  frame_pointer = check.boolean,
  function_sections = check.boolean,
  stack_protector = check.one_of("none", "on", "strong", "all"),
  pipeline = scripts.check_steps,
  libdevice = check.string,
  reflect = ReflectMap.check,
  passes = check_passes,
  lua_passes = check_lua_passes,
  functions = check.list(check_override),
  simulation = check.fields {
    blocks = check.range(1, 1024),
    seed = check.integer,
    max_steps = check.range(1, math.maxinteger),
    allow_races = check.boolean,
  },
}
local check_policy = check.fields(policies.fields)

---@param base heddle.Policy
---@param layer heddle.Policy
---@return heddle.Policy
local function extend(base, layer)
  local policy = tables.merge(base, layer)
  policy.extends = nil
  policy.reflect = ReflectMap.overlay(base.reflect, layer.reflect)
  if base.functions and layer.functions then
    local earlier = tables.merge(base.functions)
    policy.functions = table.move(layer.functions, 1, #layer.functions, #earlier + 1, earlier)
  end
  for _, field in ipairs { "passes", "lua_passes" } do
    policy[field] = tables.merge(base[field])
    for name, settings in pairs(layer[field] or {}) do
      policy[field][name] = tables.merge(policy[field][name], settings)
    end
  end
  if layer.simulation then
    policy.simulation = tables.merge(SIMULATION_DEFAULTS, base.simulation, layer.simulation)
  end
  if base.features and layer.features then
    policy.features = (base.features .. "," .. layer.features):match("^,?(.-),?$")
  end
  return policy
end

--- The `cpu` for the GPU that a request will run on, if that is known.
---@param request heddle.Request
---@return string?
local function cpu_of_device(request)
  if request.gpu then
    return request.gpu.cpu
  end
  return request.is_for_this_machine and Trace.record("gpu", "", (native.gpus()[1] or {}).cpu)
    or nil
end

---@param reference string|heddle.Policy
---@param depth integer
---@param request? heddle.Request whose GPU replaces the one that the stock policy names
---@return heddle.Policy
local function flatten(reference, depth, request)
  if depth > MAX_CHAIN then
    check.fail("a policy extends itself, or a chain of more than %d others", MAX_CHAIN)
  end
  local value, file = scripts.load("target", reference)
  local layer = check_policy(value, file and file .. ": policy" or "policy")
  layer.pipeline = scripts.beside(layer.pipeline, file)
  layer.libdevice = scripts.beside(layer.libdevice, file)
  if layer.simulation then
    request = nil
  elseif request and reference == "nvptx" then
    layer.cpu = cpu_of_device(request) or layer.cpu
  end
  local base = layer.extends and flatten(scripts.beside(layer.extends, file), depth + 1, request)
  return extend(base or {}, layer)
end

--- Whether a request says which machine it is for.
---@param request heddle.Request
---@return boolean
function policies.names_machine(request)
  return (request.target or request.cpu or request.gpu or flatten(request.policy or {}, 0).cpu)
    ~= nil
end

--- Returns the policy that a request asks for, flat and complete, in a table of its own.
---@param request heddle.Request
---@return heddle.Policy
function policies.resolve(request)
  local policy = flatten(request.policy or {}, 0, request)
  if policy.cpu and request.target then
    check.fail("the policy names its own CPU, so it cannot be combined with a target")
  elseif not policy.cpu then
    policy = extend(flatten(request.target or (request.gpu and "nvptx") or {}, 0, request), policy)
  end
  if not policy.cpu then
    policy = extend(flatten(request.cpu and policies.best_for(request.cpu) or "host", 0), policy)
  end
  if request.changes then
    policy = extend(policy, check_policy(request.changes, "policy"))
  end
  policy = tables.merge(DEFAULTS, policy, {
    cpu = request.cpu,
    tune_cpu = request.cpu,
    width = request.width,
    codegen_level = request.codegen_level,
    pipeline = request.pipeline,
  })
  if policy.simulation and request.gpu then
    check.fail("target '%s' is simulated, so it cannot be combined with a GPU", policy.name)
  end
  local sm = policy.cpu:match("^sm_(%d%d?%d?)$")
  policy.reflect = ReflectMap.overlay({ __CUDA_ARCH = sm and tonumber(sm) * 10 }, policy.reflect)
  if request.gpu and (policy.simulation or not sm) then
    check.fail("options.gpu cannot go with target '%s' and CPU '%s'", policy.name, policy.cpu)
  elseif not policy.width then
    check.fail("a policy that names a CPU must give a width, or extend a policy that does")
  end
  return policy
end

---@param context heddle.native.Context
---@param policy heddle.Policy
---@return heddle.native.Target target
---@return string? missing a feature that the policy requires and the CPU lacks
local function describe(context, policy)
  local target = context:target(policy)
  if not target then
    local diagnostics = context:diagnostics()
    check.fail("%s", diagnostics[#diagnostics].message)
  end
  ---@cast target -nil
  for _, feature in ipairs(policy.requires or {}) do
    if not target:has(feature) then
      return target, feature
    end
  end
  return target
end

--- Raises if the policy's machine is not one that Heddle knows.
---@param context heddle.native.Context
---@param policy heddle.Policy
---@return heddle.native.Target
function policies.create_target(context, policy)
  local target, missing = describe(context, policy)
  if missing then
    check.fail("target '%s' requires %s, which CPU '%s' lacks", policy.name, missing, policy.cpu)
  end
  return target
end

--- Adds the settings that suit the CPU which a target is tuned for, under the policy's own.
---@param policy heddle.Policy
---@param target heddle.native.Target
---@return heddle.Policy
function policies.tune(policy, target)
  for cpu in SLOW_GATHERS:gmatch("%S+") do
    if cpu == target:cpu() then
      return extend({ passes = { ["lower-memory"] = { unroll_indexed = 1 } } }, policy)
    end
  end
  return policy
end

--- Names the fastest stock policy that a CPU can run, or else the least demanding.
---@param cpu string
---@return string
function policies.best_for(cpu)
  if cpu:find("^sm_") then
    return "nvptx"
  end
  local context <close> = native.context {}
  for _, name in ipairs(BEST_FIRST) do
    local _, missing = describe(context, policies.resolve { target = name, cpu = cpu })
    if not missing then
      return name
    end
  end
  return BEST_FIRST[#BEST_FIRST]
end

return policies
