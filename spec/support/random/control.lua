-- Branches, loops, phis and reflect queries for random functions. Every loop ends.
local Builder = require "spec.support.random.builder"
local operation = require "spec.support.random.operations"
local types = require "spec.support.random.types"

local pick, chance = Builder.pick, Builder.chance
local i1, i32 = types.i1, types.i32

local statements

local function phi_types(b)
  local list = {}
  for i = 1, math.random(3) do
    list[i] = i > 1 and chance(0.5) and list[i - 1] or b:any_type()
  end
  return list
end

local function values_of(b, list)
  local values = {}
  for i, type in ipairs(list) do
    values[i] = b:value(type)
  end
  return values
end

--- Each edge is { from = label, a value for each phi... }.
local function phi_text(type, edges, index)
  local incoming = types.join(edges, function(edge)
    return ("[ %s, %%%s ]"):format(edge[index], edge.from)
  end)
  return ("phi %s %s"):format(type, incoming)
end

-- Joins

local Join = {}
Join.__index = Join

--- A block with phis. Some aggregates arrive with an undefined field, which it then fills.
local function new_join(b, depth)
  local self = { b = b, depth = depth, label = b:label(), types = phi_types(b), edges = {} }
  self.holes = {}
  for i, type in ipairs(self.types) do
    self.holes[i] = type.fields and chance(0.3) and math.random(#type.fields)
  end
  return setmetatable(self, Join)
end

--- Records `count` edges from the current block.
function Join:arrive(count)
  local edge = values_of(self.b, self.types)
  for i, hole in ipairs(self.holes) do
    edge[i] = hole and chance(0.5) and Builder.constant(self.types[i], hole) or edge[i]
  end
  edge.from = self.b.block.label
  for _ = 1, count do
    table.insert(self.edges, math.random(#self.edges + 1), edge)
  end
  return edge
end

--- Fills the block `label`, which ends in a branch or an invoke whose result the first phi takes.
function Join:arm(label)
  local b = self.b
  b:start(label)
  local edge = b:scoped(function()
    statements(b, self.depth - 1)
    return self:arrive(1)
  end)
  if chance(0.8) then
    return b:line("br label %%%s", self.label)
  end
  local type, pad = self.types[1], b:label()
  local call = ("%s %s(%s %s)"):format(type, b.helper("same", type), type, edge[1])
  edge[1] = b:emit("invoke %s to label %%%s unwind label %%%s", call, self.label, pad)
  b:start(pad)
  b:line("resume { ptr, i32 } %s", b:emit("landingpad { ptr, i32 } cleanup"))
end

--- A block that nothing reaches, where a value may even be its own operand.
function Join:dead_arm()
  local b, edge = self.b, {}
  edge.from = b:label()
  b:start(edge.from)
  for i, type in ipairs(self.types) do
    edge[i] = chance(0.5) and "poison" or b:name()
    if edge[i] ~= "poison" then
      b:line("%s = freeze %s %s", edge[i], type, edge[i])
    end
  end
  b:line("br label %%%s", self.label)
  table.insert(self.edges, edge)
end

function Join:finish()
  local b, phis = self.b, {}
  if chance(0.15) then
    self:dead_arm()
  end
  b:start(self.label)
  for i, type in ipairs(self.types) do
    phis[i] = b:emit("%s", phi_text(type, self.edges, i))
  end
  for i, type in ipairs(self.types) do
    local hole, value = self.holes[i], phis[i]
    if hole then
      value = b:emit("insertvalue %s %s, %s, %d", type, value, b:typed(type.fields[hole]), hole - 1)
    end
    b:keep(type, value)
  end
end

-- Reflect queries

local KEYS = {
  "@one",
  "@seven",
  "@absent",
  "@negative",
  "getelementptr ([9 x i8], ptr @negative, i64 0, i64 4)",
  "addrspacecast (ptr addrspace(4) @far to ptr)",
}

local function key(b, depth)
  local form = depth > 0 and math.random(6)
  if form == 1 then
    local first, second = key(b, depth - 1), key(b, depth - 1)
    return b:emit("select %s, ptr %s, ptr %s", b:typed(i1), first, second)
  elseif form == 2 then
    local side, join = b:label(), b:label()
    local edges = { { key(b, depth - 1) } }
    b:line("br %s, label %%%s, label %%%s", b:typed(i1), side, join)
    edges[1].from = b.block.label
    b:start(side)
    edges[2] = { pick(KEYS), from = side }
    b:line("br label %%%s", join)
    b:start(join)
    return b:emit("%s", phi_text(types.ptr, edges, 1))
  elseif form == 3 then
    return b:emit("getelementptr inbounds [9 x i8], ptr @negative, i32 0, i32 %d", pick { 0, 4 })
  end
  return pick(KEYS)
end

--- An i32 from a reflect query, or else any.
local function selector(b)
  if chance(0.5) then
    return b:emit("and %s, 7", b:typed(i32))
  end
  local answer = b:define(i32, "call i32 @__nvvm_reflect(ptr %s)", key(b, 2))
  return chance(0.3) and b:emit("add i32 %s, %d", answer, math.random(3)) or answer
end

-- Statements

local function branch(b, depth)
  local join = new_join(b, depth)
  local test = pick { "eq", "ne", "sgt", "ult" }
  local condition = b:emit("icmp %s i32 %s, %d", test, selector(b), math.random(0, 3))
  local targets = { b:label(), chance(0.5) and b:label() or join.label }
  if targets[2] == join.label then
    join:arrive(1)
  end
  b:line("br i1 %s, label %%%s, label %%%s", condition, targets[1], targets[2])
  for _, target in ipairs(targets) do
    if target ~= join.label then
      join:arm(target)
    end
  end
  join:finish()
end

--- Several cases share each target, the join among them.
local function switch(b, depth)
  local join, value = new_join(b, depth), selector(b)
  local targets, cases, direct = { b:label(), b:label(), join.label }, {}, 0
  for case = 0, 7 do
    if chance(0.7) then
      local target = pick(targets)
      direct = direct + (target == join.label and 1 or 0)
      table.insert(cases, ("i32 %d, label %%%s"):format(case, target))
    end
  end
  join:arrive(direct)
  b:line("switch i32 %s, label %%%s [ %s ]", value, targets[1], table.concat(cases, " "))
  join:arm(targets[1])
  join:arm(targets[2])
  join:finish()
end

--- A phi often takes another phi of the header, so they swap and rotate.
local function loop(b, depth)
  local list, label, exit = phi_types(b), b:label(), b:label()
  local entry, phis, counter = values_of(b, list), {}, b:name()
  entry.from = b.block.label
  b:line("br label %%%s", label)
  b:start(label)
  local header = b.block
  b:keep(i32, counter)
  for i, type in ipairs(list) do
    phis[i] = b:keep(type, b:name())
  end
  statements(b, depth - 1)
  local back = values_of(b, list)
  for i, type in ipairs(list) do
    local other = i % #list + 1
    back[i] = list[other] == type and chance(0.6) and phis[other] or back[i]
  end
  local step = b:emit("add i32 %s, 1", counter)
  local again = b:emit("icmp ult i32 %s, %d", step, math.random(4))
  b:line("br i1 %s, label %%%s, label %%%s", again, label, exit)
  back.from = b.block.label
  for index, column in ipairs { list, phis, entry, back } do
    table.insert(column, ({ i32, counter, 0, step })[index])
  end
  for i, type in ipairs(list) do
    table.insert(header, 2, ("  %s = %s"):format(phis[i], phi_text(type, { entry, back }, i)))
  end
  b:start(exit)
end

function statements(b, depth)
  for _ = 1, math.random(1, 2 + 3 * depth) do
    if depth > 0 and chance(0.25) then
      pick { branch, switch, loop, loop }(b, depth)
    else
      operation(b)
    end
  end
end

return statements
