-- Writes one random function, and knows the values that dominate its current place.
--
-- No value in scope is poison, and every pointer is at most REACH bytes into @memory, so the
-- checksum holds no address. Only a NaN's bits are unspecified, and `settled` hides them.
local types = require "spec.support.random.types"

local Builder = { REACH = 255 }
Builder.__index = Builder

local function pick(items)
  return items[math.random(#items)]
end

local function chance(share)
  return math.random() < share
end

Builder.pick, Builder.chance = pick, chance

local COUNTS = { 1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 9, 16 }
local INTEGER_BITS = { 1, 3, 8, 8, 12, 16, 24, 32, 32, 64, 64 }

--- `helper(kind, type)` names a function or global of the module. Each function draws on few
--- types, so that its values meet often.
function Builder.new(helper)
  local self = setmetatable({ helper = helper, blocks = {}, scope = {}, names = 0 }, Builder)
  self.counts = { pick(COUNTS), pick(COUNTS) }
  self.lanes = {
    int = { types.int(pick(INTEGER_BITS)), types.int(pick(INTEGER_BITS)), types.i1 },
    float = { pick { types.float, types.double } },
    ptr = { types.ptr },
  }
  self.aggregates = { self:new_aggregate(2) }
  self.aggregates[2] = self:new_aggregate(1)
  self:start(self:label())
  return self
end

-- Types

--- A scalar or, more often, a vector.
function Builder:plain_type(kind)
  local lane = pick(self.lanes[kind or pick { "int", "int", "int", "float", "float", "ptr" }])
  return types.vector(chance(0.75) and pick(self.counts) or nil, lane)
end

function Builder:vector_type(kind)
  return types.vector(pick(self.counts), self:plain_type(kind).lane)
end

function Builder:new_aggregate(depth)
  local function field()
    return depth > 0 and chance(0.4) and self:new_aggregate(depth - 1) or self:plain_type()
  end
  if chance(0.3) then
    return types.array(math.random(3), field())
  end
  local fields = {}
  for i = 1, math.random(3) do
    -- LLVM's code generator can crash on a constant whose fields are all empty.
    local is_empty = i > 1 and chance(0.15)
    fields[i] = is_empty and pick { types.struct {}, types.array(0, types.i32) } or field()
  end
  return types.struct(fields)
end

function Builder:any_type()
  return chance(0.5) and pick(self.aggregates) or self:plain_type()
end

-- Text

function Builder:name()
  self.names = self.names + 1
  return "%v" .. self.names
end

function Builder:label()
  self.names = self.names + 1
  return "b" .. self.names
end

function Builder:start(label)
  self.block = { label .. ":", label = label }
  table.insert(self.blocks, self.block)
end

function Builder:line(format, ...)
  table.insert(self.block, "  " .. format:format(...))
end

--- Returns the name of the result, which does not enter the scope.
function Builder:emit(format, ...)
  local name = self:name()
  self:line("%s = %s", name, format:format(...))
  return name
end

--- The blocks are shuffled, so that many uses come before their definitions.
function Builder:body()
  local texts = {}
  for i, block in ipairs(self.blocks) do
    table.insert(texts, i == 1 and 1 or math.random(2, i), table.concat(block, "\n"))
  end
  return table.concat(texts, "\n")
end

-- Constants

function Builder.splat(type, lane)
  return type.count and ("splat (%s %s)"):format(type.lane, lane) or tostring(lane)
end

local function address()
  local forms = {
    "@memory",
    ("getelementptr (i8, ptr @memory, i64 %d)"):format(math.random(Builder.REACH)),
    ("getelementptr inbounds (%s, ptr @memory, i32 %d, i64 %d, i32 1, i8 %d)"):format(
      "[4 x { i8, [3 x i32] }]",
      math.random(0, 2),
      math.random(0, 3),
      math.random(0, 2)
    ),
    ("inttoptr (i64 add (i64 ptrtoint (ptr @memory to i64), i64 %d) to ptr)"):format(
      math.random(Builder.REACH)
    ),
  }
  return pick(forms)
end

local function integer(type)
  if type.bits == 64 and chance(0.3) then
    local distance = "sub (i64 ptrtoint (ptr %s to i64), i64 ptrtoint (ptr @memory to i64))"
    return distance:format(address())
  end
  local value = pick { math.random(0), math.random(0), math.random(-4, 4), 1 << 31, 1 << 63 }
  return tostring(type.bits == 64 and value or value & ((1 << type.bits) - 1))
end

local function float(type)
  local value = pick { math.random(-64, 64) / 8, (math.random() - 0.5) * 1e4, -0.0, 1.0 }
  if type.bits == 32 then
    value = string.unpack("f", string.pack("f", value))
  end
  return ("0x%016X"):format(string.unpack("i8", string.pack("d", value)))
end

local SCALARS = { int = integer, float = float, ptr = address }

local function holds_pointer(type)
  for _, field in ipairs(type.fields or {}) do
    if holds_pointer(field) then
      return true
    end
  end
  return type.kind == "ptr"
end

--- With `hole`, that field of an aggregate is undef or poison.
function Builder.constant(type, hole)
  if not type.fields and not type.count then
    return SCALARS[type.kind](type)
  elseif not hole and not holds_pointer(type) and chance(0.15) then
    return "zeroinitializer"
  end
  local parts = type.fields or types.repeated(type.count, type.lane)
  return (type.brackets or "<%s>"):format(types.join(parts, function(part, i)
    return ("%s %s"):format(
      part,
      i == hole and pick { "undef", "poison" } or Builder.constant(part)
    )
  end))
end

-- Values

function Builder:keep(type, name)
  table.insert(self.scope, { type = type, name = name })
  return name
end

function Builder:define(type, format, ...)
  return self:keep(type, self:emit(format, ...))
end

--- A value that is not known until the function runs.
function Builder:input(type)
  if type.fields then
    local whole = pick { "undef", "poison" }
    for i, field in ipairs(type.fields) do
      whole = self:emit("insertvalue %s %s, %s, %d", type, whole, self:typed(field), i - 1)
    end
    return self:keep(type, whole)
  end
  local words = types.vector(type.count, types.i64)
  local bits = self:emit("load %s, ptr %s, align 1", words, address())
  if type.kind == "ptr" then
    local offset = self:emit("and %s %s, %s", words, bits, self.splat(words, self.REACH))
    return self:define(type, "getelementptr i8, ptr @memory, %s %s", words, offset)
  elseif type.kind == "float" then
    local small = self:emit("ashr %s %s, %s", words, bits, self.splat(words, 54))
    return self:define(type, "sitofp %s %s to %s", words, small, type)
  end
  return self:define(
    type,
    "%s %s %s to %s",
    type == words and "bitcast" or "trunc",
    words,
    bits,
    type
  )
end

--- An operand: mostly a recent value, else a constant or an input.
function Builder:value(type)
  for i = #self.scope, 1, -1 do
    if self.scope[i].type == type and chance(0.5) then
      return self.scope[i].name
    end
  end
  return chance(0.5) and self.constant(type) or self:input(type)
end

function Builder:typed(type)
  return ("%s %s"):format(type, self:value(type))
end

--- The value with each NaN replaced, for a use that sees its bits.
function Builder:settled(type, value)
  if type.kind ~= "float" then
    return value
  end
  local flags = types.vector(type.count, types.i1)
  local number = self:emit("fcmp ord %s %s, %s", type, value, value)
  return self:emit(
    "select %s %s, %s %s, %s %s",
    flags,
    number,
    type,
    value,
    type,
    self.splat(type, "2.5")
  )
end

--- Calls `build` and returns its result. Most values that it makes join the checksum; the rest
--- are left without that use. All then leave the scope.
function Builder:scoped(build)
  local outer = #self.scope
  local result = build()
  while #self.scope > outer do
    local value = table.remove(self.scope)
    if chance(0.7) then
      self:line("call void %s(%s %s)", self.helper("hash", value.type), value.type, value.name)
    end
  end
  return result
end

return Builder
