-- What `heddle tune` tries: choices, each among pieces of policy, the most promising first.
local check = require "heddle.check"
local policies = require "heddle.policy"
local tables = require "heddle.tables"

local spaces = {}

---@class heddle.Choice
---@field name string
---@field on? "cpu"|"gpu" by default, both
---@field [integer] heddle.Policy its options, of which at most one is taken

---@param pass string
---@param settings table|boolean
---@return heddle.Policy
local function set(pass, settings)
  return { passes = { [pass] = settings } }
end

---@param name string
---@param on "cpu"|"gpu"|nil
---@param pass string
---@param ... table|boolean
---@return heddle.Choice
local function settings(name, on, pass, ...)
  local choice = { name = name, on = on }
  for i, option in ipairs { ... } do
    choice[i] = set(pass, option)
  end
  return choice
end

---@param most integer
---@return table
local function always(most)
  return { always = true, most = most }
end

-- Each of these is a bet that some data loses.
local SWITCHES = [[strided records tables read-ahead version-indices version-strides version-full
  fill-registers narrow-integers dead-blends scalar-indices updates select-private small-quotients]]

---@return heddle.Choice[]
local function stock()
  local warp = "gang-to-warp"
  -- stylua: ignore
  local space = {
    { name = "width", on = "cpu", { width = 32 }, { width = 16 }, { width = 8 }, { width = 64 },
      { width = 4 } },
    settings("gangs", "cpu", "interleave", always(2), always(4), false, always(8), { most = 2 }),
    settings("gather", "cpu", "lower-memory", { gather = false }, { unroll_indexed = true },
      { unroll_indexed = false }, { unroll_strided = false }),
    settings("block-size", "gpu", warp, { block_size = 256 }, { block_size = 64 },
      { block_size = 512 }, { block_size = 32 }, { block_size = 1024 }, { block_size = 128 }),
    settings("registers", "gpu", warp, { registers = 64 }, { registers = 32 }, { registers = 128 }),
    { name = "unroll", { unroll = false }, set("unroll-private", { budget = 8000 }),
      set("unroll-private", false), set("unroll-rows", false) },
    settings("jam", "cpu", "jam", always(2), always(4), false),
    settings("guards", "cpu", "drop-guards", { budget = 64 }, { budget = 256 }, false),
    settings("scatter", "cpu", "lower-memory", { scatter = false }),
    { name = "vector-bits", on = "cpu", { vector_bits = 256 } },
    settings("inlining", "cpu", "inline-masked", { budget = 20000 }),
    { name = "large-module", on = "cpu", { large_module = 1000000 } },
    settings("tail", "cpu", "lower-foreach", { split = false }),
    { name = "codegen", { codegen_level = 3 } },
    settings("diverge", "gpu", warp, { diverge = false }),
    settings("shared-stack", "gpu", warp, { shared_bytes = 0 }),
    settings("version-aligned", "gpu", "version-aligned", false),
  }
  for pass in SWITCHES:gmatch("%S+") do
    space[#space + 1] = settings(pass, "cpu", pass, false)
  end
  return space
end

---@param value any
---@return boolean
function spaces.is_plain(value)
  if type(value) ~= "table" then
    return type(value) == "string" or type(value) == "number" or type(value) == "boolean"
  end
  for _, field in pairs(value) do
    if not spaces.is_plain(field) then
      return false
    end
  end
  return getmetatable(value) == nil
end

local check_option = check.fields(policies.fields)
local check_on = check.one_of("cpu", "gpu")

---@type heddle.Checker
local function check_choice(value, what)
  local options = tables.merge(check.table(value, what))
  options.name, options.on = nil, nil
  local choice = check.list(function(option, which)
    check_option(option, which)
    if option.extends or option.cpu or option.functions or not spaces.is_plain(option) then
      check.fail("%s must be plain data, without extends, cpu or functions", which)
    end
    return option
  end)(options, what)
  choice.name = check.string(value.name, what .. ".name")
  choice.on = value.on and check_on(value.on, what .. ".on")
  return choice
end

--- Returns a checked space.
---@param reference any a list, a function that is given the stock list, or a file with either
---@param names? string[] only these choices are kept
---@return heddle.Choice[]
function spaces.load(reference, names)
  local value, what = reference or stock(), "space"
  if type(reference) == "string" then
    local chunk, problem = require("heddle.script_files").load(reference)
    value, what = (chunk or error(problem, 0))(), reference .. ": space"
  end
  if type(value) == "function" then
    local space = stock()
    value = value(space) or space
  end
  local space, by_name = check.list(check_choice)(value, what), {}
  for _, choice in ipairs(space) do
    if by_name[choice.name] then
      check.fail("%s has two choices named '%s'", what, choice.name)
    end
    by_name[choice.name] = choice
  end
  local narrowed = {}
  for _, name in ipairs(names or {}) do
    if by_name[name] == nil then
      check.fail_unknown("unknown choice", name, by_name)
    end
    narrowed[#narrowed + 1], by_name[name] = by_name[name] or nil, false
  end
  return names and narrowed or space
end

--- A new policy in which `layer` wins, setting by setting.
---@param base table
---@param layer table
---@return table
function spaces.overlay(base, layer)
  local policy = tables.merge(base, layer)
  for _, field in ipairs { "passes", "lua_passes" } do
    if base[field] and layer[field] then
      policy[field] = tables.merge(base[field], layer[field])
      for name, over in pairs(layer[field]) do
        if base[field][name] ~= nil then
          local spell_out = policies.spell_out
          policy[field][name] = tables.merge(spell_out(base[field][name]), spell_out(over))
        end
      end
    end
  end
  if base.reflect and layer.reflect then
    policy.reflect = tables.merge(base.reflect, layer.reflect)
  end
  if base.features and layer.features then
    policy.features = base.features .. "," .. layer.features
  end
  return policy
end

--- As in "interleave.always=true interleave.most=2".
---@param policy table
---@param prefix? string
---@return string
function spaces.describe(policy, prefix)
  local words = {}
  for i, key in ipairs(tables.sorted_keys(policy)) do
    local value, name = policy[key], (prefix or "") .. key
    words[i] = type(value) == "table"
        and spaces.describe(value, name ~= "passes" and name .. "." or nil)
      or ("%s=%s"):format(name, value)
  end
  return table.concat(words, " ")
end

return spaces
