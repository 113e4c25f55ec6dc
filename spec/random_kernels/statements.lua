-- Random statements. Each maker returns code, and a function of one lane's variables that returns
-- nil, "break", "continue" or "return". A maker may add to the scope of its block.
local Generator = require "spec.random_kernels.generator"
local values = require "spec.random_kernels.values"

local binary, constant, int = values.binary, values.constant, values.int32
local chance, convert, pick, random =
  Generator.chance, Generator.convert, Generator.pick, math.random

local statements, makers = {}, {}

local function copy(list)
  return table.move(list, 1, #list, 1, {})
end

local function inside(scope, fields)
  fields.variables, fields.tables = copy(scope.variables), copy(scope.tables)
  fields.depth = scope.depth + 1
  return setmetatable(fields, { __index = scope })
end

local function uniform(scope)
  return setmetatable({ is_uniform = true }, { __index = scope })
end

--- Statements in a row. Its `add` takes what a maker returns.
local function sequence()
  local self, codes, steps = {}, {}, {}
  function self.add(code, step)
    codes[#codes + 1], steps[#steps + 1] = code, step
  end
  function self.finish(pattern)
    return (pattern or "%s"):format(table.concat(codes, "\n")),
      function(v)
        for i = 1, #steps do
          local jump = steps[i](v)
          if jump then
            return jump
          end
        end
      end
  end
  return self
end

local function droppable(generator, code, step)
  if not generator:drops_part() then
    return code, step
  end
end

local function assign(place, value)
  return ("%s = %s;"):format(place.code, value.code),
    function(v)
      place.set(v, value.get(v))
    end
end

local function new_variable(generator, scope, type, bits)
  local name = generator:name("v")
  local variable = values.variable(type, name, bits)
  function variable.set(v, value)
    v[name] = value
  end
  table.insert(scope.variables, variable)
  return variable
end

local function declare(generator, scope, value, kind)
  local variable =
    new_variable(generator, scope, value.type, kind ~= "mutable" and value.bits or nil)
  variable.is_uniform, variable.is_mutable = kind == "uniform", kind == "mutable"
  local code, step = assign(variable, value)
  return ("%s%s %s"):format(variable.is_uniform and "uniform " or "", value.type.name, code), step
end

local function last_variable(scope)
  return scope.variables[#scope.variables]
end

function makers.declaration(generator, scope)
  local kind = pick { "mutable", "mutable", "fixed", "uniform" }
  local rate = (kind == "uniform" or chance(4)) and uniform(scope) or scope
  return declare(generator, scope, generator:expression(rate, generator:type(), 2), kind)
end

local function accumulate(generator, scope, value)
  local targets = {}
  for _, variable in ipairs(scope.variables) do
    targets[#targets + 1] = variable.is_mutable and variable or nil
  end
  local target = pick(targets)
  value = convert(target.type, value or generator:expression(scope, target.type, 2))
  return droppable(generator, assign(target, chance(4) and value or binary(target, "+", value)))
end

function makers.assignment(generator, scope)
  return accumulate(generator, chance(5) and uniform(scope) or scope)
end

local function some_fields(array)
  local numbers, skips, is_shuffled = {}, chance(2), chance(4)
  for number = 1, #array.fields do
    if not (skips and chance(2)) then
      table.insert(numbers, is_shuffled and random(#numbers + 1) or #numbers + 1, number)
    end
  end
  numbers[1] = numbers[1] or random(#array.fields)
  return numbers
end

function makers.record_load(generator, scope)
  local array, all = chance(4) and pick(generator.outputs) or pick(generator.inputs), sequence()
  local index = array.own
  if not index then
    all.add(declare(generator, scope, generator:index(scope, 1), "fixed"))
    index = last_variable(scope)
  end
  local type, sum, holder = generator:type(), nil, nil
  if array.slots == 1 and chance(3) then
    holder = generator:name("r")
    local form = array.struct and "%s * varying %s = &%s[%s];"
      or "%s * varying %s = %s + %s * " .. #array.fields .. ";"
    all.add(form:format(array.element, holder, array.name, index.code))
  end
  for _, number in ipairs(some_fields(array)) do
    local field = generator.field(array, index, number)
    if holder then
      field.code = holder .. (array.struct and "->m" .. number or ("[%d]"):format(number - 1))
    end
    field = convert(type, field)
    if not generator:drops_part() then
      sum = sum and binary(field, "-", sum) or field
    end
  end
  all.add(declare(generator, scope, values.within(nil, sum or constant(type, 1)), "fixed"))
  all.add(accumulate(generator, scope, last_variable(scope)))
  return all.finish()
end

function makers.record_store(generator, scope)
  local array, all = pick(generator.outputs), sequence()
  for _, number in ipairs(some_fields(array)) do
    local place = generator.field(array, array.own, number)
    local value = generator:expression(scope, place.type, pick { 0, 0, 0, 1 })
    local code, step = assign(place, chance(4) and binary(place, "+", value) or value)
    all.add(droppable(generator, code, step))
  end
  return all.finish()
end

function makers.store(generator, scope)
  local small = #scope.tables > 0 and pick(scope.tables)
  local array = pick(generator.outputs)
  local place = small and not small.is_uniform and generator:element(scope, small, 1)
    or generator.field(array, array.own, random(#array.fields))
  return droppable(generator, assign(place, generator:expression(scope, place.type, 2)))
end

local function fill_array(generator, scope, array, depth)
  local inner = inside(scope, { is_uniform = array.is_uniform })
  local k = new_variable(generator, inner, int, 6)
  k.is_uniform, inner.counter = true, k
  local value = binary(generator:expression(inner, array.type, depth), "+", convert(array.type, k))
  table.insert(scope.tables, array)
  local fields = {
    T = (array.is_uniform and "uniform " or "") .. array.type.name,
    P = array.name,
    N = array.length,
    K = k.code,
    V = value.code,
  }
  local code = "$T $P[$N];\nfor (uniform int $K = 0; $K < $N; $K++) $P[$K] = $V;"
  return code:gsub("%$(%u)", fields),
    function(v)
      v[array] = {}
      for number = 0, array.length - 1 do
        k.set(v, number)
        v[array][number] = value.get(v)
      end
    end
end

-- A local array is filled by a loop, and then perhaps written and read at any index. A long one is
-- beyond what LLVM unrolls by itself.
function makers.private_array(generator, scope)
  local array = { name = generator:name("p"), type = generator:type(), is_uniform = chance(3) }
  array.length = pick { 2, 3, 4, 8, 16, 16, 40 }
  local all = sequence()
  all.add(fill_array(generator, scope, array, 1))
  all.add(statements.any(generator, scope))
  if not array.is_uniform and chance(2) then
    local place = generator:element(scope, array, 1)
    all.add(droppable(generator, assign(place, generator:expression(scope, array.type, 1))))
  end
  all.add(accumulate(generator, scope, generator:element(scope, array, 1)))
  return all.finish()
end

-- Finds the nearest element of a local array, and works out the best distance anew at each step.
function makers.search(generator, scope)
  local type = pick { values.float, values.float, generator:type() }
  local array, all = { name = generator:name("p"), type = type, length = random(3, 5) }, sequence()
  all.add(fill_array(generator, scope, array, 0))
  local goal, operator = convert(type, generator:variable(scope)), pick { "-", "-", "+" }
  local function distance(index)
    local gap = binary(generator.element_at(array, index), operator, goal)
    return type.is_real and values.apply("abs", gap) or gap
  end
  all.add(declare(generator, scope, constant(int, 0), "fixed"))
  local best, order = last_variable(scope), pick { "<", "<=", ">" }
  best.bits = 3
  for number = 1, array.length - 1 do
    local k = constant(int, number)
    local is_nearer = values.compare(distance(k), order, distance(best))
    all.add(droppable(generator, assign(best, values.choose(is_nearer, k, best))))
  end
  all.add(accumulate(generator, scope, best))
  return all.finish()
end

-- Short sides that store to one place, or read something uniform, need not be branched round.
function makers.short_branch(generator, scope)
  local array, input = pick(generator.outputs), pick(generator.inputs)
  local place = generator.field(array, array.own, random(#array.fields))
  local function side(stores)
    local value = chance(3) and generator.field(input, generator:index(uniform(scope), 0), 1)
      or generator:expression(scope, place.type, random(0, 1))
    if stores then
      return assign(place, convert(place.type, value))
    end
    local code, step = accumulate(generator, scope, value)
    return code or ";", step
  end
  local test, stores = generator:condition(scope, 0), generator.is_plain or chance(3)
  local yes_code, yes = side(stores)
  local no_code, no = side(stores and not chance(4))
  local code = ("if %s %s else %s"):format(test.code, yes_code, no_code)
  return droppable(generator, code, function(v)
    local step = no
    if test.get(v) then
      step = yes
    end
    return step and step(v)
  end)
end

local function jump_out(generator, scope)
  local jump = pick(scope.jumps)
  local value = jump == "return" and generator:expression(scope, scope.result, 1)
  return value and ("return %s;"):format(value.code) or jump .. ";",
    function(v)
      v.result = value and value.get(v)
      return jump
    end
end

local function block(generator, scope, count, ending)
  local all = sequence()
  for _ = 1, count do
    all.add(statements.any(generator, scope))
  end
  if ending then
    all.add(ending(generator, scope))
  end
  return all.finish("{\n%s\n}")
end

function makers.branch(generator, scope)
  local test = generator:condition(chance(5) and uniform(scope) or scope, 1)
  local jumps = #scope.jumps > 0 and chance(scope.depth > 0 and 2 or 5)
  local body_code, body = block(
    generator,
    inside(scope, {}),
    random(jumps and 0 or 1, jumps and 1 or 2),
    jumps and jump_out
  )
  local code, otherwise =
    ("%s (%s) %s"):format(chance(6) and "cif" or "if", test.code, body_code), nil
  if chance(3) then
    body_code, otherwise = block(generator, inside(scope, {}), 1)
    code = code .. " else " .. body_code
  end
  return droppable(generator, code, function(v)
    local side = test.get(v) and body or otherwise
    return side and side(v)
  end)
end

function makers.switch(generator, scope)
  local value = generator:below(chance(4) and uniform(scope) or scope, 4, 1)
  local codes, bodies, breaks = {}, {}, {}
  for i = 1, 3 do
    codes[i], bodies[i] = block(generator, inside(scope, { jumps = { "break" } }), 1)
    breaks[i] = not chance(4)
    codes[i] = ("case %d: %s%s"):format(i, codes[i], breaks[i] and " break;" or "")
  end
  local code = ("switch (%s) {\n%s\n}"):format(value.code, table.concat(codes, "\n"))
  return droppable(generator, code, function(v)
    local first = value.get(v)
    for i = first, first > 0 and 3 or -1 do
      local jump = bodies[i](v)
      if jump or breaks[i] then
        return jump ~= "break" and jump or nil
      end
    end
  end)
end

-- Sums over all iterations, whose lanes outlive the body.
function makers.total(generator, scope)
  if scope.result then
    return makers.assignment(generator, scope)
  end
  local value = convert(values.uint32, generator:variable(scope))
  return droppable(generator, ("total += %s;"):format(value.code), function(v)
    v.total = v.total + value.get(v)
  end)
end

local LOOPS = {
  "for ($RATE $I = $FIRST; $TEST; $I++) $BODY",
  "for ($RATE $I = $FIRST; $TEST; $I++) $BODY",
  "{ $RATE $I = $FIRST - 1; while (++$I, $TEST) $BODY }",
  "{ $RATE $I = $FIRST; do $BODY while (++$I, $TEST); }",
}

-- A counter that is declared varying may be the same in every lane that is still in the loop.
function makers.loop(generator, scope)
  local all, is_uniform, shape = sequence(), chance(3), pick(LOOPS)
  local inner =
    inside(scope, { jumps = { "break", "break", "continue", scope.result and "return" } })
  local first = chance(4) and binary(generator.u, "%", 3) or constant(int, pick { 0, 0, 0, 1, -2 })
  if not is_uniform and chance(5) then
    first = generator:below(scope, 3, 0)
  end
  local limit = chance(4) and generator.s
    or chance(2) and constant(int, pick { 2, 3, 4, 9 })
    or generator:below(chance(2) and uniform(scope) or scope, pick { 4, 8, 12 }, 1)
  local counter = new_variable(generator, inner, int, 4)
  counter.is_uniform, inner.counter = is_uniform, counter
  local test = values.compare(counter, "<", limit)
  if chance(3) then
    test = values.logic(test, "&&", generator:condition(inner, 1))
  end
  local body_code, body = block(generator, inner, random(2), accumulate)
  local rate = is_uniform and "uniform int" or "int"
  local fields =
    { RATE = rate, I = counter.code, FIRST = first.code, TEST = test.code, BODY = body_code }
  local runs_once = shape:find(" do ")
  local function run(v)
    counter.set(v, first.get(v))
    local goes_on = runs_once or test.get(v)
    while goes_on do
      local jump = body(v)
      if jump == "break" or jump == "return" then
        return jump == "return" and jump or nil
      end
      counter.set(v, counter.get(v) + 1)
      goes_on = test.get(v)
    end
  end
  all.add(droppable(generator, shape:gsub("%$(%u+)", fields), run))
  return all.finish()
end

-- A loop over neighbours of an index that is data, with more work than LLVM unrolls by itself.
function makers.neighbours(generator, scope)
  local all, input, count = sequence(), pick(generator.inputs), random(10, 14)
  all.add(declare(generator, scope, generator:below(scope, 100, 1), "fixed"))
  local first, inner = last_variable(scope), inside(scope, {})
  local k = new_variable(generator, inner, int, 4)
  local sum = convert(values.uint32, generator.field(input, binary(first, "+", k), 1))
  all.add(declare(generator, scope, constant(values.uint32, 1), "mutable"))
  local hash = last_variable(scope)
  for _ = 1, 14 do
    sum = binary(binary(sum, "*", 2 * random(9) + 1), "^", hash)
  end
  local body_code, body = assign(hash, sum)
  local code = "for (uniform int $K = 0; $K < $N; $K++) $S"
  all.add(code:gsub("%$(%u)", { K = k.code, N = count, S = body_code }), function(v)
    for number = 0, count - 1 do
      k.set(v, number)
      body(v)
    end
  end)
  all.add(accumulate(generator, scope, hash))
  return all.finish()
end

-- A uniform loop from 0 up to `limit`. `fill(all, scope, counter)` adds its statements.
local function count_up(generator, scope, limit, fill)
  local all, inner = sequence(), inside(scope, {})
  local counter = new_variable(generator, inner, limit.type, 5)
  counter.is_uniform = true
  fill(all, inner, counter)
  local body_code, body = all.finish("{\n%s\n}")
  local fields = { T = limit.type.name, K = counter.code, N = limit.code, S = body_code }
  return ("for (uniform $T $K = 0; $K < $N; $K++) $S"):gsub("%$(%u)", fields),
    function(v)
      for number = 0, limit.get(v) - 1 do
        counter.set(v, number)
        body(v)
      end
    end
end

-- A row times each column of a matrix, whose sums can overlap.
function makers.nest(generator, scope)
  local rows, columns, type = pick(generator.inputs), pick(generator.inputs), generator:type()
  local function fill_column(column, outer, c)
    column.add(declare(generator, outer, convert(type, c), "mutable"))
    local sum = last_variable(outer)
    column.add(count_up(generator, outer, generator.s, function(step, _, k)
      local row = binary(pick { generator.i, binary(generator.x, "*", generator.s) }, "+", k)
      local a = convert(type, generator.field(rows, row, 1))
      local b = convert(type, generator.field(columns, binary(c, "+", k), 1))
      step.add(assign(sum, binary(binary(sum, "*", 2), "+", binary(a, "-", b))))
    end))
    column.add(accumulate(generator, scope, sum))
  end
  return droppable(generator, count_up(generator, scope, generator.u, fill_column))
end

-- Several sums over unsigned indices, which have to be tested for wrapping.
function makers.tile(generator, scope)
  local all, input, uint, sums = sequence(), pick(generator.inputs), values.uint32, {}
  for number = 1, random(2, 4) do
    all.add(declare(generator, scope, constant(uint, number), "mutable"))
    sums[number] = last_variable(scope)
  end
  local limit = convert(uint, binary(generator.u, "max", 0))
  all.add(count_up(generator, scope, limit, function(step, _, k)
    for number, sum in ipairs(sums) do
      local index = binary(binary(k, "+", convert(uint, generator.i)), "+", 16 * number)
      local term = convert(uint, generator.field(input, index, 1))
      step.add(droppable(generator, assign(sum, binary(binary(sum, "*", 3), "+", term))))
    end
  end))
  for _, sum in ipairs(sums) do
    all.add(accumulate(generator, scope, sum))
  end
  return all.finish()
end

-- A uniform loop that may stop early. Its test is asked again afterwards, to learn whether it did.
function makers.scan(generator, scope)
  local all, input, start = sequence(), pick(generator.inputs), constant(int, 0)
  local inner = inside(scope, {})
  all.add(declare(generator, inner, values.within(5, start), "uniform"))
  local k = last_variable(inner)
  inner.counter = k
  local goes_on = values.compare(k, "<", pick { generator.s, generator.s, generator.u })
  local stops = generator:condition(uniform(inner), 1)
  local function read(index)
    return accumulate(generator, scope, generator.field(input, index, 1))
  end
  local body_code, body = read(
    chance(2) and generator:index(inner, 0)
      or binary(binary(generator.x, "+", k), "min", generator.w)
  )
  local code = "for (; %s; %s++) {\n%s\nif %s break;\n}"
  all.add(code:format(goes_on.code, k.code, body_code or "", stops.code), function(v)
    while goes_on.get(v) do
      if body then
        body(v)
      end
      if stops.get(v) then
        break
      end
      k.set(v, k.get(v) + 1)
    end
  end)
  all.add(read(values.choose(goes_on, generator.i, binary(generator.w, "-", generator.x))))
  return all.finish()
end

-- Each step waits for the last, and lanes leave at different times with their count.
function makers.chain(generator, scope)
  local all, type = sequence(), chance(2) and values.float or generator:type()
  all.add(declare(generator, scope, generator:expression(scope, type, 1), "mutable"))
  local z, next_z = last_variable(scope), last_variable(scope)
  all.add(declare(generator, scope, constant(int, 0), "mutable"))
  local count = last_variable(scope)
  local inner = inside(scope, {})
  inner.variables = { generator:variable(scope), z, z }
  for _ = 1, random(2, 4) do
    next_z = (type.is_real and generator.real_operation or generator.integer_operation)(
      generator,
      inner,
      next_z,
      0
    )
  end
  local limit = chance(2) and generator.u or constant(int, random(5, 24))
  local leaves = values.compare(z, ">", type.is_real and 16 or 100)
  local update_code, update = assign(z, next_z)
  local code = ("for (; %s < %s; %s++) {\nif %s break;\n%s\n}"):format(
    count.code,
    limit.code,
    count.code,
    leaves.code,
    update_code
  )
  all.add(droppable(generator, code, function(v)
    while count.get(v) < limit.get(v) and not leaves.get(v) do
      update(v)
      count.set(v, count.get(v) + 1)
    end
  end))
  all.add(accumulate(generator, scope, pick { z, count }))
  return all.finish()
end

function makers.call(generator, scope)
  local name, type = generator:name("f"), generator:type()
  local argument = generator:expression(chance(3) and uniform(scope) or scope, generator:type(), 1)
  local inner = inside(generator.outermost, { jumps = { "return" }, result = type })
  inner.depth = scope.depth + 1
  local parameter = new_variable(generator, inner, argument.type)
  parameter.is_mutable = true
  local body_code, body = block(generator, inner, random(2), function()
    local all = sequence()
    all.add(makers.branch(generator, inner))
    all.add(jump_out(generator, inner))
    return all.finish()
  end)
  local qualifier = pick { "inline", "", "noinline" }
  table.insert(
    generator.declarations,
    ("static %s %s %s(%s, int x, int y, int i, %s %s) {\n%s%s\n}"):format(
      qualifier,
      type.name,
      name,
      generator.parameters,
      parameter.type.name,
      parameter.code,
      generator.aliases,
      body_code
    )
  )
  local code = ("%s(%s, x, y, i, %s)"):format(name, generator.arguments, argument.code)
  local call = values.node(type, code, function(v)
    parameter.set(v, argument.get(v))
    body(v)
    return v.result
  end)
  local all = sequence()
  all.add(
    declare(
      generator,
      scope,
      generator:drops_part() and values.within(nil, constant(type, 1)) or call,
      "fixed"
    )
  )
  all.add(accumulate(generator, scope, last_variable(scope)))
  return all.finish()
end

-- stylua: ignore start
local SIMPLE = {
  "declaration", "declaration", "assignment", "assignment", "assignment", "assignment",
  "store", "store", "record_load", "record_load", "record_store", "record_store", "total",
}
local NESTED = {
  "branch", "branch", "branch", "branch", "loop", "loop", "loop", "chain", "call", "private_array",
  "switch", "call", "private_array", "search", "search", "scan", "neighbours", "neighbours",
  "nest", "nest", "tile", "tile",
}
-- stylua: ignore end

function statements.any(generator, scope)
  local nests = generator.nestings > 0 and scope.depth < 3 and chance(2)
  generator.nestings = generator.nestings - (nests and 1 or 0)
  if not nests and chance(generator.is_plain and not generator.is_narrow and 2 or 10) then
    return makers.short_branch(generator, scope)
  end
  return makers[pick(nests and NESTED or SIMPLE)](generator, scope)
end

-- Appends a value to a list, in some iterations.
local function append(generator, scope, value)
  local test, list = generator:condition(scope, 1), generator.list
  value = convert(int, value)
  return ("if (%s) listed += packed_store_active(&%s[listed], (varying int)%s);"):format(
    values.logic(values.compare(generator.x, ">=", -9), "&&", test).code,
    list.name,
    value.code
  ),
    function(v)
      if test.get(v) then
        v[list]:store(4 * v.listed, int, v.iteration, value.get(v))
        v.listed = v.listed + 1
      end
    end
end

-- The factors are small whole numbers, so the sum is exact in any order, fused or not.
local function add_product(generator, scope)
  local a = convert(values.float, generator:below(scope, 16, 0))
  local product = binary(a, "*", convert(values.float, binary(generator.x, "&", 15)))
  return ("products += %s;"):format(product.code),
    function(v)
      v.total = v.total + math.tointeger(product.get(v))
    end
end

--- One iteration.
function statements.body(generator)
  local all, scope = sequence(), inside(generator.outermost, {})
  scope.depth = 0
  all.add(declare(generator, scope, generator:expression(scope, generator:type(), 1), "mutable"))
  for _ = 1, random(3) do
    all.add(statements.any(generator, scope))
  end
  local array = pick(generator.outputs)
  local place = generator.field(array, array.own, random(#array.fields))
  local sum = constant(place.type, 0)
  for _, variable in ipairs(scope.variables) do
    if variable.is_mutable and not chance(5) then
      sum = binary(sum, "+", convert(place.type, variable))
    end
  end
  if chance(2) then
    all.add(makers.record_store(generator, scope))
  end
  all.add(droppable(generator, assign(place, sum)))
  if generator.has_products then
    all.add(droppable(generator, add_product(generator, scope)))
  end
  if generator.list then
    all.add(droppable(generator, append(generator, scope, generator:variable(scope))))
  end
  return all.finish()
end

return statements
