-- Straight-line statements for random functions. Each is defined for all inputs.
local Builder = require "spec.support.random.builder"
local types = require "spec.support.random.types"

local pick, chance, splat = Builder.pick, Builder.chance, Builder.splat
local i1, i32, i64, ptr = types.i1, types.i32, types.i64, types.ptr

local operations = {}

local function like(type, lane)
  return types.vector(type.count, lane)
end

local function words(text)
  local list = {}
  for word in text:gmatch("%S+") do
    table.insert(list, word)
  end
  return list
end

local function one_of(text)
  return pick(words(text))
end

local function intrinsic(b, type, name, ...)
  return b:define(type, "call %s @llvm.%s(%s)", type, name, table.concat({ ... }, ", "))
end

--- An integer below `limit`, which must fit its type.
local function below(b, type, limit)
  return b:emit("urem %s, %s", b:typed(type), splat(type, limit))
end

-- Arithmetic

function operations.integer_binary(b)
  local type = b:plain_type("int")
  b:define(type, "%s %s, %s", one_of "add sub mul and or xor", b:typed(type), b:value(type))
end

function operations.shift_or_divide(b)
  local type = b:plain_type("int")
  local name = one_of "shl lshr ashr udiv urem sdiv srem"
  if type.lane.bits > 1 then
    local amount = below(b, type, type.lane.bits)
    if not name:find("sh") then
      amount = b:emit("or %s %s, %s", type, amount, splat(type, 1))
    end
    b:define(type, "%s %s, %s", name, b:typed(type), amount)
  end
end

function operations.flagged(b)
  local type = b:plain_type("int")
  if type.lane.bits >= 8 then
    local name = pick { "add nuw nsw", "mul nuw nsw", "sub nsw" }
    b:define(type, "%s %s %s, %s", name, type, below(b, type, 11), below(b, type, 11))
  end
end

function operations.float_arithmetic(b)
  local type = b:plain_type("float")
  if chance(0.2) then
    b:define(type, "fneg %s", b:typed(type))
  else
    b:define(type, "%s %s, %s", one_of "fadd fsub fmul fdiv", b:typed(type), b:value(type))
  end
end

function operations.compare(b)
  local type = b:plain_type()
  local test = type.kind == "float" and "fcmp " .. one_of "oeq olt oge une ugt ule uno"
    or "icmp " .. one_of "eq ne ult uge slt sgt"
  b:define(like(type, i1), "%s %s, %s", test, b:typed(type), b:value(type))
end

function operations.select(b)
  local type = b:any_type()
  local condition = chance(0.7) and like(type, i1) or i1
  b:define(type, "select %s, %s, %s", b:typed(condition), b:typed(type), b:typed(type))
end

function operations.freeze(b)
  local type = b:any_type()
  b:define(type, "freeze %s", b:typed(type))
end

function operations.convert(b)
  local from = b:plain_type(one_of "int float")
  local to = like(from, b:plain_type(one_of "int float").lane)
  local name
  if from.kind == "float" and to.kind == "int" then
    return intrinsic(b, to, one_of "fptosi.sat fptoui.sat", b:typed(from))
  elseif from.kind == "float" then
    to = like(from, from.lane == types.float and types.double or types.float)
    name = to.bits > from.bits and "fpext" or "fptrunc"
  elseif to.kind == "float" then
    name = one_of "sitofp uitofp"
  else
    name = to == from and "bitcast" or to.bits < from.bits and "trunc" or one_of "zext sext"
  end
  b:define(to, "%s %s to %s", name, b:typed(from), to)
end

--- Reinterprets a value as lanes of another size, works on those, and goes back. LLVM's code
--- generator, which is the judge, gets some casts wrong where neither lane size divides the other.
function operations.bitcast(b)
  local from = b:plain_type(one_of "int int float")
  local choices = from.bits <= 64 and { types.int(from.bits) } or {}
  for _, bits in ipairs { 1, 3, 4, 8, 12, 16, 24, 32, 64 } do
    local nests = from.lane.bits % bits == 0 or bits % from.lane.bits == 0
    if nests and from.bits % bits == 0 and from.bits // bits <= 24 then
      table.insert(choices, types.vector(from.bits // bits, types.int(bits)))
    end
  end
  local to = pick(choices)
  local cast = b:define(to, "bitcast %s %s to %s", from, b:settled(from, b:value(from)), to)
  local sum = b:emit("add %s %s, %s", to, cast, b:value(to))
  b:define(from, "bitcast %s %s to %s", to, sum, from)
end

-- Intrinsics

function operations.integer_intrinsic(b)
  local type = b:plain_type("int")
  local x, form = b:typed(type), math.random(5)
  if form == 1 then
    intrinsic(b, type, one_of(type.lane.bits % 16 == 0 and "bswap ctpop" or "bitreverse ctpop"), x)
  elseif form == 2 then
    intrinsic(b, type, one_of "abs ctlz cttz", x, "i1 false")
  elseif form == 3 then
    intrinsic(b, type, one_of "fshl fshr", x, b:typed(type), b:typed(type))
  elseif form == 4 then
    intrinsic(b, type, one_of "smin smax umin umax uadd.sat ssub.sat", x, b:typed(type))
  else
    local pair = types.struct { type, like(type, i1) }
    local both = intrinsic(b, pair, one_of "sadd usub umul" .. ".with.overflow", x, b:typed(type))
    b:define(pair.fields[2], "extractvalue %s %s, 1", pair, both)
  end
end

function operations.float_intrinsic(b)
  local type = b:plain_type("float")
  local x, form = b:typed(type), math.random(5)
  if form == 1 then
    intrinsic(b, type, one_of "fabs sqrt floor ceil trunc", x)
  elseif form == 2 then
    intrinsic(b, type, one_of "minimum maximum", x, b:typed(type))
  elseif form == 3 then
    intrinsic(b, type, "copysign", x, type.text .. " " .. b:settled(type, b:value(type)))
  elseif form == 4 then
    intrinsic(b, type, "fma", x, b:typed(type), b:typed(type))
  else
    local SIGNED_CLASSES = 0x3FC -- all but the two kinds of NaN
    intrinsic(b, like(type, i1), "is.fpclass", x, "i32 " .. (math.random(0) & SIGNED_CLASSES))
  end
end

function operations.reduce(b)
  local type = b:vector_type(one_of "int int float")
  if type.kind == "int" then
    local name = one_of "add mul and or xor smin smax umin umax"
    intrinsic(b, type.lane, "vector.reduce." .. name, b:typed(type))
  elseif chance(0.7) then
    intrinsic(
      b,
      type.lane,
      "vector.reduce." .. one_of "fadd fmul",
      b:typed(type.lane),
      b:typed(type)
    )
  else
    intrinsic(b, type.lane, "vector.reduce." .. one_of "fminimum fmaximum", b:typed(type))
  end
end

-- Lanes and fields

local function lane_index(b, type)
  local index = pick { types.int(8), i32, i64 }
  local value = chance(0.5) and math.random(0, type.count - 1) or below(b, index, type.count)
  return ("%s %s"):format(index, value)
end

function operations.extract_lane(b)
  local type = b:vector_type()
  b:define(type.lane, "extractelement %s, %s", b:typed(type), lane_index(b, type))
end

function operations.insert_lane(b)
  local type = b:vector_type()
  b:define(type, "insertelement %s, %s, %s", b:typed(type), b:typed(type.lane), lane_index(b, type))
end

--- One lane may be poison, and is then filled.
function operations.shuffle(b)
  local from = b:vector_type()
  local to = types.vector(pick(b.counts), from.lane)
  local hole = chance(0.3) and math.random(to.count)
  local mask = types.join(types.repeated(to.count, i32), function(_, i)
    return "i32 " .. (i == hole and "poison" or math.random(0, 2 * from.count - 1))
  end)
  local value =
    b:emit("shufflevector %s, %s, %s <%s>", b:typed(from), b:typed(from), like(to, i32), mask)
  if hole then
    value = b:emit("insertelement %s %s, %s, i32 %d", to, value, b:typed(to.lane), hole - 1)
  end
  b:keep(to, value)
end

--- Returns indices to some depth, and the type there.
local function path_into(type)
  local path = {}
  repeat
    local index = math.random(#type.fields)
    table.insert(path, index - 1)
    type = type.fields[index]
  until not type.fields or #type.fields == 0 or chance(0.3)
  return table.concat(path, ", "), type
end

function operations.extract_field(b)
  local type = pick(b.aggregates)
  local path, field = path_into(type)
  b:define(field, "extractvalue %s, %s", b:typed(type), path)
end

function operations.insert_field(b)
  local type = pick(b.aggregates)
  local path, field = path_into(type)
  b:define(type, "insertvalue %s, %s, %s", b:typed(type), b:typed(field), path)
end

function operations.call(b)
  local type = b:any_type()
  b:define(type, "call %s %s(%s)", type, b.helper("same", type), b:typed(type))
end

-- Memory

--- Indices are scalars and vectors of several sizes, and the first may be negative.
function operations.address(b)
  local type = b:plain_type("ptr")
  local function index(limit, bias)
    local lane = pick { types.int(8), i32, i64 }
    local own = chance(0.5) and like(type, lane) or lane
    if chance(0.3) then
      return ("%s %s"):format(own, splat(own, math.random(0, limit - 1) - bias))
    end
    return ("%s %s"):format(
      own,
      b:emit("sub %s %s, %s", own, below(b, own, limit), splat(own, bias))
    )
  end
  local middle = splat(type, "getelementptr (i8, ptr @memory, i64 128)")
  b:define(
    type,
    "getelementptr %s [2 x { i16, [3 x <2 x i32>] }], %s %s, %s, %s, i32 1, %s",
    pick { "", "inbounds", "nusw" },
    type,
    middle,
    index(4, 2),
    index(2, 0),
    index(3, 0)
  )
end

--- Stores and loads with different types meet in @memory. Types with padding bits may not do
--- that, so each has a cell of its own.
function operations.load_or_store(b)
  local type = b:any_type()
  local shared = type.kind ~= "ptr" and type.bits and type.bits % 8 == 0
  local place = shared and b:typed(ptr) .. ", align 1" or "ptr " .. b.helper("cell", type)
  local volatile = chance(0.1) and "volatile " or ""
  if not shared or chance(0.5) then
    b:line("store %s%s %s, %s", volatile, type, b:settled(type, b:value(type)), place)
  end
  b:define(type, "load %s%s, %s", volatile, type, place)
end

function operations.masked_memory(b)
  local type = types.vector(pick(b.counts), pick { types.int(8), i32, i64, b.lanes.float[1] })
  local mask = like(type, i1).text .. " " .. b:value(like(type, i1))
  local value = type.text .. " " .. b:settled(type, b:value(type))
  local form = pick {
    { "load", "store", ptr },
    { "expandload", "compressstore", ptr },
    { "gather", "scatter", like(type, ptr) },
  }
  local place = ("%s align 1 %s"):format(form[3], b:value(form[3]))
  if chance(0.5) then
    intrinsic(b, type, "masked." .. form[1], place, mask, value)
  else
    b:line("call void @llvm.masked.%s(%s, %s, %s)", form[2], value, place, mask)
  end
end

local names = {}
for name in pairs(operations) do
  table.insert(names, name)
end
table.sort(names)

return function(b)
  operations[pick(names)](b)
end
