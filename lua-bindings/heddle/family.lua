-- The programs that one kernel gives under a set of reflect maps, loaded into this process.
local Sharing = require "heddle.sharing"
local Trace = require "heddle.trace"
local Unit = require "heddle.unit"
local check = require "heddle.check"
local diagnostics_of = require "heddle.diagnostics"
local intercept = require "heddle.intercept"
local map_set = require "heddle.map_set"
local native = require "heddle.native"
local new_program = require "heddle.program"
local replay = require "heddle.replay"
local script_files = require "heddle.script_files"
local tables = require "heddle.tables"

--- The front end's work, of which each variant takes a clone.
---@class heddle.Origin
---@field context heddle.native.Context
---@field trace heddle.Trace
---@field unit heddle.Unit?
---@field module heddle.native.Module?
---@field warnings? heddle.Diagnostic[] the front end's, or its errors

---@class heddle.VariantFamily
---@field compiles integer how many times the pipeline has made a program
---@field package set heddle.MapSet
---@field package sharing heddle.Sharing
---@field package is_key table<string, true>
---@field package tree table by each key's value in turn, down to { row, variant }
---@field package members table the same, for the filled rows
---@field package leaves table[]
---@field package variants { program: heddle.Program }[]? nil once closed
---@field package origin heddle.Origin?
---@field package is_busy boolean
local Family = { __name = "heddle.family" }
Family.__index = Family

---@param self any
---@param method string
local function check_receiver(self, method)
  if getmetatable(self) ~= Family then
    check.fail("call it as family:%s(...), with a colon", method)
  elseif self.is_busy and method ~= "pick" then
    check.fail("family:%s cannot be called while the family compiles", method)
  elseif not self.variants and method ~= "close" then
    check.fail("the family is closed")
  end
end

---@param self heddle.VariantFamily
local function drop_origin(self)
  if self.origin then
    self.origin.context:close()
    self.origin = nil
  end
end

---@param origin heddle.Origin
---@param request heddle.Request
local function open(origin, request)
  local _ <close> = request.trace and origin.trace:enter() or nil
  request =
    tables.merge(request, { is_for_this_machine = true, trace = request.trace and origin.trace })
  origin.unit, origin.module = Unit.open(origin.context, request, true)
end

--- Each compile has a context of its own, as the cache needs, which learns what the origin's did.
---@param origin heddle.Origin
---@param context heddle.native.Context
---@param trace heddle.Trace?
local function hand_over(origin, context, trace)
  replay(context, origin.context:diagnostics())
  native.cache.restore_files(context, native.cache.save_files(origin.context))
  local read, known = script_files.paths(origin.context), script_files.paths(context)
  table.move(read, 1, #read, #known + 1, known)
  if trace then
    trace.unknown = trace.unknown or origin.trace:export().unknown
    if native.cache.has_read_clock(origin.context) then
      trace.obstacle = "the source uses __DATE__ or __TIME__"
    end
  end
end

---@param self heddle.VariantFamily
---@param context heddle.native.Context
---@param request heddle.Request
---@param row heddle.Row
---@return heddle.Loadable?
local function make(self, context, request, row)
  if not (self.origin and self.origin.module) then
    drop_origin(self)
    self.origin = { context = native.context(request), trace = Trace.new() }
    open(self.origin, request)
    self.origin.warnings = self.origin.context:diagnostics()
  end
  local origin = self.origin ---@type table
  origin.context:clear_diagnostics()
  origin.context:set_limits(request)
  replay(context, origin.warnings)
  if request.trace then
    request.trace:merge(origin.trace)
  end
  local clone = origin.module and origin.module:clone()
  local loadable = clone and origin.unit:with(request):optimize_to_load(clone)
  hand_over(origin, context, request.trace)
  if clone then
    clone:close()
  end
  if clone and not loadable then
    self.sharing:blame(context, row)
  end
  return loadable
end

--- A tool such as `explain` may compile a changed request, for which the origin will not do, and
--- programs of its own.
---@param self heddle.VariantFamily
---@param row heddle.Row
---@return heddle.Program?
---@return heddle.Diagnostic[]
---@return heddle.Loadable
local function compile(self, row)
  local own, variant = self.sharing:request_for(row), nil
  local program, diagnostics = intercept.compile(own, function(request)
    local context <close> = native.context(request)
    local loadable = Unit.through_cache(context, request, "variant", function(inner)
      if request == own and not Unit.is_isolated(request) then
        return make(self, context, inner, row)
      end
      -- Nor can a child process keep an origin for the next.
      local unit, module =
        Unit.open(context, tables.merge(inner, { is_for_this_machine = true }), true)
      local made = unit and module and unit:optimize_to_load(module)
      if module and not made and request == own then
        self.sharing:blame(context, row)
      end
      return made
    end)
    if loadable and request.is_in_family then
      local said = context:diagnostics() ---@type table
      self.compiles = self.compiles + (said.is_from_cache and 0 or 1)
      variant = loadable
      loadable = self.sharing:check_keys(context, loadable.asked) and loadable or nil
    end
    return new_program(Unit.load_prepared(context, loadable, request.gpu)), diagnostics_of(context)
  end)
  return program, diagnostics, variant --[[@as heddle.Loadable]]
end

local Busy = {}

function Busy:__close()
  self.family.is_busy = false
end

--- Gives a leaf its variant, which is compiled unless an earlier one serves.
---@param self heddle.VariantFamily
---@param leaf table
---@return heddle.Program?
---@return heddle.Diagnostic[]? diagnostics of the compile, if there was one
local function settle(self, leaf)
  local row, variant = leaf.row, leaf.variant or self.sharing:find(leaf.row)
  leaf.variant = variant
  if variant and variant.program:is_open() then
    return variant.program
  elseif self.is_busy then
    check.fail("family:pick cannot compile while the family compiles")
  end
  local _ <close> = setmetatable({ family = self }, Busy)
  self.is_busy = true
  local program, diagnostics, loadable = compile(self, row)
  if program and not variant then
    leaf.variant = { program = program }
    table.insert(self.variants, leaf.variant)
    self.sharing:add(row, loadable.asked, loadable.defaults, leaf.variant)
  elseif program then
    variant.program = program
  end
  return program, diagnostics
end

--- Returns the program for one of the family's maps, and compiles it if need be.
---@param map table<string, integer|boolean>
---@return heddle.Program?
---@return heddle.Diagnostic[]? diagnostics of the compile, if there was one
function Family:pick(map)
  check_receiver(self, "pick")
  local is_key, keys, node = self.is_key, self.set.keys, self.tree
  for key in pairs(check.table(map, "the map")) do
    if not is_key[key] then
      check.fail_unknown("the family has no key", key, is_key)
    end
  end
  for i = 1, #keys do
    local value = map[keys[i]]
    node = node and node[value == true and 1 or value ~= nil and (value or 0)]
  end
  if not node then
    local row, member = {}, self.members
    for i, key in ipairs(keys) do
      row[i] = map[key] ~= nil and check.integer(map[key], "map." .. key)
      member = member and member[row[i] or 0]
    end
    if not member then
      check.fail("the family has no variant for %s", map_set.describe(self.set, row))
    end
    node = map_set.leaf(self.tree, row)
    node.row = row
  end
  return settle(self, node)
end

--- Compiles what has not been, and stops at the first error. Each diagnostic is given once.
---@return true?
---@return heddle.Diagnostic[]
function Family:compile_all()
  check_receiver(self, "compile_all")
  local context <close> = native.context {}
  local seen = {}
  for _, leaf in ipairs(self.leaves) do
    local program, diagnostics = settle(self, leaf)
    replay(context, diagnostics or {}, seen)
    if not program then
      return nil, diagnostics_of(context)
    end
  end
  drop_origin(self)
  return self.sharing:check_keys(context) or nil, diagnostics_of(context)
end

--- The family's maps, in new tables.
---@return heddle.Integers[]
function Family:maps()
  check_receiver(self, "maps")
  local maps = {}
  for i, row in ipairs(self.set.rows) do
    maps[i] = map_set.map(self.set, row)
  end
  return maps
end

--- Closes each of its programs. Closing twice does no harm.
function Family:close()
  check_receiver(self, "close")
  drop_origin(self)
  for _, variant in ipairs(self.variants or {}) do
    variant.program:close()
  end
  self.variants = nil
end
Family.__close = Family.close

---@param request heddle.Request
---@return heddle.VariantFamily
return function(request)
  local set = request.variants or check.fail("options.variants must give maps or axes")
  ---@cast set -nil
  local is_key, tree, members, leaves = {}, {}, {}, {}
  for _, key in ipairs(set.keys) do
    is_key[key] = true
  end
  for i, row in ipairs(set.rows) do
    leaves[i] = map_set.leaf(tree, row)
    leaves[i].row = row
    map_set.leaf(members, map_set.filled(row))
  end
  return setmetatable({
    compiles = 0,
    set = set,
    sharing = Sharing.new(request),
    is_key = is_key,
    tree = tree,
    members = members,
    leaves = leaves,
    variants = {},
    is_busy = false,
  }, Family)
end
