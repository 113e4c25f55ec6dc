-- The state of one program's generation, and its random expressions. A scope has the `variables`
-- and `tables` in sight; one that `is_uniform` gives only uniform expressions.
local values = require "spec.random_kernels.values"

local binary, cast, constant, int = values.binary, values.cast, values.constant, values.int32
local random = math.random

local Generator = {}
Generator.__index = Generator

local function pick(list)
  return list[random(#list)]
end

local function chance(one_in)
  return random(one_in) == 1
end

Generator.pick, Generator.chance = pick, chance

-- The parameters and the iteration's place: `i` numbers the places of `x` and `y` from 0.
for name, bits in pairs { w = 9, h = 3, s = 3, u = 5, x = 9, y = 3, i = 13 } do
  Generator[name] = values.variable(int, name, bits)
end

function Generator:name(prefix)
  self.names = self.names + 1
  return ("%s%d_%d"):format(prefix, self.seed, self.names)
end

--- Numbers a part of the program, and says whether a reduction has dropped it.
function Generator:drops_part()
  self.parts = self.parts + 1
  return self.dropped[self.parts]
end

function Generator:type()
  return not self.is_narrow and chance(8) and pick(values.all) or pick(self.types)
end

--- A conversion that is defined for every value.
function Generator.convert(type, a)
  if a.type.is_real and not type.is_real then
    local high = (1 << math.min(type.bits, 20)) - 1
    return values.within(20, cast(type, values.clamp(a, type.signed and -high or 0, high)))
  elseif type.is_real and not a.type.is_real and a.bits > 32 then
    return cast(type, binary(a, ">>", 20))
  end
  return cast(type, a)
end

function Generator:variable(scope)
  local variables = scope.variables
  for _ = 1, 8 do
    local variable = variables[math.max(random(#variables), random(#variables))]
    if variable.is_uniform or not scope.is_uniform then
      return variable
    end
  end
  return self.u
end

--- An int from 0 to limit - 1.
function Generator:below(scope, limit, depth)
  local kind = random(5)
  local a = kind < 5 and self:expression(scope, int, depth)
  if not a then
    a = constant(int, random(0, limit - 1))
    for _ = 1, random(3) do
      a = values.choose(
        values.compare(self:variable(scope), ">", random(9)),
        constant(int, random(0, limit - 1)),
        a
      )
    end
  elseif kind <= 2 and limit & (limit - 1) == 0 then
    a = binary(a, "&", limit - 1)
  elseif kind == 3 then
    a = values.clamp(a, 0, limit - 1)
  else
    a = cast(int, binary(cast(values.uint32, a), "%", limit))
  end
  return values.within(math.log(limit, 2), a)
end

--- An index in one of the shapes that passes look for.
function Generator:index(scope, depth)
  local counter = scope.counter and chance(2) and scope.counter
  if scope.is_uniform or chance(12) then
    return counter and counter.is_uniform and counter
      or pick { self.u, constant(int, random(0, 9)) }
  end
  local x, w, last = self.x, self.w, binary(self.w, "-", 1)
  local near = binary(x, pick { "+", "-" }, counter or chance(3) and self.u or random(0, 5))
  local function in_row(column)
    return chance(2) and column or binary(binary(self.y, "*", w), "+", column)
  end
  local zero, compare, choose = constant(int, 0), values.compare, values.choose
  local strided = binary(x, "*", pick { -1, 2, 3 })
  if self.is_plain and (self.is_narrow or not chance(4)) then
    return chance(2) and self.i or binary(self.i, "+", chance(4) and self.u or random(-2, 5))
  end
  local shapes = {
    self.i,
    pick { self.i, x },
    in_row(near),
    in_row(binary(pick { last, zero }, "-", x)),
    in_row(binary(pick { x, near }, "/", pick { 2, 2, 3, 4, 8 })),
    in_row(binary(pick { x, near }, ">>", random(2))),
    binary(binary(pick { x, self.i }, "*", self.s), "+", counter or random(0, 2)),
    in_row(values.clamp(near, 0, last)),
    in_row(chance(2) and binary(near, "min", last) or binary(near, "max", 0)),
    in_row(values.clamp(binary(strided, "+", self.u), 0, last)),
    in_row(binary(near, "%", pick { w, 37, 64 })),
    in_row(binary(near, "&", pick { 7, 31, 63, 255, last, -2 })),
    in_row(choose(compare(near, ">=", w), binary(near, "-", w), near)),
    in_row(choose(compare(near, "<", 0), binary(zero, "-", near), near)),
    cast(pick { values.uint8, values.int8, values.uint16, values.int64 }, near),
    cast(values.uint32, binary(binary(x, "+", self.u), "+", 6)),
  }
  -- Past the end of the list, the index is data.
  return shapes[(chance(2) and self.favourite_shape or random(1000)) % (#shapes + 3) + 1]
    or self:below(scope, pick { 3, 4, 8, 13, 16, 32, 64, 100, 256 }, depth)
end

--- Field `number` of record `index`. The node can also `set(variables, value)`.
function Generator.field(array, index, number)
  local field, name = array.fields[number], chance(4) and array.alias or array.name
  local code = ("%s[%s].%s"):format(name, index.code, field.name)
  if not array.struct then
    local scaled = #array.fields == 1 and index.code
      or ("%d * %s"):format(#array.fields, index.code)
    code = ("%s[%s%s]"):format(name, scaled, number > 1 and " + " .. number - 1 or "")
  end
  local slots, size = array.slots, field.type.size
  local function offset(v)
    local record = index.get(v)
    return record // slots * array.size + field.offset + record % slots * size
  end
  local place = values.node(field.type, code, function(v)
    return v[array]:touch(offset(v), field.type, v.iteration).value
  end)
  function place.set(v, value)
    v[array]:store(offset(v), field.type, v.iteration, value)
  end
  return place
end

--- An element of a small array, with `set` likewise.
function Generator.element_at(array, index)
  local place = values.node(array.type, ("%s[%s]"):format(array.name, index.code), function(v)
    return (array.constants or v[array])[index.get(v)]
  end)
  function place.set(v, value)
    v[array][index.get(v)] = value
  end
  return place
end

function Generator:element(scope, array, depth)
  return self.element_at(array, self:below(scope, array.length, depth))
end

function Generator:load(scope, depth)
  local small = #scope.tables > 0 and chance(2) and pick(scope.tables)
  if small and (small.is_uniform or not scope.is_uniform) then
    return self:element(scope, small, depth)
  end
  local array = not scope.is_uniform and chance(5) and pick(self.outputs) or pick(self.inputs)
  return self.field(array, array.own or self:index(scope, depth), random(#array.fields))
end

function Generator:condition(scope, depth)
  local kind = random(8)
  if kind == 1 and depth > 0 then
    local a, b = self:condition(scope, depth - 1), self:condition(scope, depth - 1)
    return values.logic(a, pick { "&&", "||" }, b)
  end
  local operator = pick { "<", "<", ">", ">", "<=", ">=", "==", "!=" }
  if kind == 2 and not scope.is_uniform and not self.is_narrow then
    return values.compare(self.x, operator, pick { self.u, binary(self.w, "-", random(3)), 1, 40 })
  elseif kind == 3 then
    return values.compare(self:below(scope, pick { 2, 4, 5 }, depth), operator, 1)
  end
  local type = self:type()
  local a = self:expression(scope, type, depth)
  return values.compare(a, operator, self:expression(scope, type, 0))
end

function Generator:division(scope, a, depth)
  local type, operator = a.type, pick { "/", "%" }
  if chance(2) then
    local divisor = type.fit(pick { 2, 3, 7, 10, 16, 100, 255, -3, -8, 65535, values.random(type) })
    return binary(a, operator, (divisor == 0 or divisor == -1) and 5 or divisor)
  end
  local rate = setmetatable({ is_uniform = chance(2) or nil }, { __index = scope })
  local b = self:expression(rate, type, depth)
  if chance(2) then
    return binary(a, operator, binary(b, "max", 1))
  end
  local is_safe = values.compare(b, ">", 0)
  if type.signed then
    is_safe = values.logic(is_safe, "||", values.compare(b, "<", -1))
  end
  return values.choose(is_safe, binary(a, operator, b), constant(type, 3))
end

function Generator:integer_operation(scope, a, depth)
  local type, kind = a.type, random(self.is_narrow and 2 or 1, 10)
  if kind <= 2 then
    return self:division(scope, a, depth)
  elseif kind <= 4 then
    local count = chance(4) and cast(type, self:below(scope, 8 * type.size, 0))
    return binary(a, pick { ">>", ">>", "<<" }, count or random(0, pick { 7, 8 * type.size - 1 }))
  elseif kind == 5 then
    return values.clamp(a, type.signed and pick { 0, -128 } or 0, type.fit(255) > 0 and 255 or 99)
  end
  local operator = pick { "+", "+", "+", "-", "-", "*", "*", "&", "|", "^", "min", "max" }
  return binary(a, operator, self:expression(scope, type, depth))
end

function Generator:real_operation(scope, a, depth)
  local type, kind = a.type, random(10)
  if kind == 1 then
    return chance(2) and values.apply("floor", a) or values.apply("sqrt", values.apply("abs", a))
  elseif kind <= 4 and self.may_fuse then
    -- An exact product gives the same sum whether or not it is fused.
    return binary(a, "*", pick { 0.5, -0.25, 2, -1 })
  end
  local b = self:expression(scope, type, depth)
  if kind <= 4 then
    return binary(a, "*", b)
  elseif kind == 5 then
    return binary(a, "/", binary(values.apply("abs", b), "+", 1))
  elseif kind == 6 then
    -- The sum hides which of two zeros was chosen.
    return binary(binary(a, pick { "min", "max" }, b), "+", 0.5)
  end
  return binary(a, pick { "+", "-" }, b)
end

function Generator:any_expression(scope, type, depth)
  local kind = random(12)
  if depth <= 0 or kind == 1 then
    return chance(5) and constant(type, values.random(type)) or self:variable(scope)
  elseif kind <= 4 then
    return self:load(scope, depth - 1)
  elseif kind == 5 then
    return self:expression(scope, self:type(), depth)
  end
  local a = self:expression(scope, type, depth - 1)
  if kind == 6 then
    return values.choose(
      self:condition(scope, depth - 1),
      a,
      self:expression(scope, type, depth - 1)
    )
  end
  return (type.is_real and self.real_operation or self.integer_operation)(self, scope, a, depth - 1)
end

function Generator:expression(scope, type, depth)
  local is_dropped = self:drops_part()
  local a = self.convert(type, self:any_expression(scope, type, depth))
  if is_dropped then
    -- It keeps its bits, so that the rest of the program stays as it was.
    local one = constant(type, 1)
    one.bits = a.bits
    return one
  end
  return a
end

return Generator
