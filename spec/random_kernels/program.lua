-- One seed's program: an export as source, and a scalar reference in Lua that says what it does.
local Generator = require "spec.random_kernels.generator"
local Memory = require "spec.random_kernels.memory"
local statements = require "spec.random_kernels.statements"
local values = require "spec.random_kernels.values"

local binary, int = values.binary, values.int32
local chance, pick, random = Generator.chance, Generator.pick, math.random

local Program = {}
Program.__index = Program

-- Each runs x from $FIRST up to w, and y from 0 up to h or else over 0 alone.
local ROW, ROWS = " {\nint y = 0, i = x;\n$BODY\n}", " {\nint i = y * w + x;\n$BODY\n}"
local LOOPS = {
  { "foreach (x = $FIRST ... w)" .. ROW, is_ordered = true },
  { "foreach (x = $FIRST ... w)" .. ROW, is_ordered = true },
  { "uniform int y = 0; foreach (x = $FIRST ... w)" .. ROWS, is_ordered = true },
  { "foreach (y = 0 ... h, x = $FIRST ... w)" .. ROWS, has_rows = true },
  { "foreach (y = 0 ... h, x = $FIRST ... w)" .. ROWS, has_rows = true },
  { "foreach_tiled (y = 0 ... h, x = $FIRST ... w)" .. ROWS, has_rows = true },
  {
    "for (uniform int y = 0; y < h; y++) foreach (x = $FIRST ... w)" .. ROWS,
    has_rows = true,
    is_ordered = true,
  },
  { "for (int x = $FIRST + programIndex; x < w; x += programCount)" .. ROW },
  {
    "for (uniform int b = $FIRST; b < w; b += programCount) {\n"
      .. "int x = b + programIndex;\nif (x < w)"
      .. ROW
      .. "\n}",
  },
  { "foreach (x = $FIRST ... w)" .. ROWS, has_rows = true, is_task = true },
  {
    "for (int x = $FIRST + programIndex; x < w; x += programCount)" .. ROWS,
    has_rows = true,
    is_task = true,
  },
}

-- Records are structs, or runs of numbers in a plain array. A block of `size` bytes has `slots` of
-- them, which is more than one in an soa array.
local function new_array(generator)
  local array = { name = generator:name("a"), fields = {}, size = 0 }
  local type, is_mixed, alignment, members = generator:type(), chance(2), 1, {}
  array.slots = generator.has_soa and not chance(4) and pick { 2, 4, 8, 8, 16, 16, 64 } or 1
  array.struct = (array.slots > 1 or chance(3)) and generator:name("S")
  local counts = array.slots > 1 and { 1, 2, 3, 4 }
    or generator.is_plain and { 1 }
    or { 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 8, 12 }
  for number = 1, pick(counts) do
    type = array.struct and is_mixed and generator:type() or type
    local offset = array.size + -array.size % type.size
    array.fields[number] = { name = "m" .. number, type = type, offset = offset }
    array.size, alignment = offset + array.slots * type.size, math.max(alignment, type.size)
    members[number] = ("%s m%d;"):format(type.name, number)
  end
  array.size, array.element = array.size + -array.size % alignment, array.struct or type.name
  array.element = (array.slots > 1 and ("soa<%d> "):format(array.slots) or "uniform ")
    .. array.element
  array.alignment = alignment
  if array.struct then
    local declaration = ("struct %s { %s };"):format(array.struct, table.concat(members, " "))
    table.insert(generator.declarations, declaration)
  end
  table.insert(generator.arrays, array)
  return array
end

-- Each iteration has its `own` record, which it may also reach through an alias.
local function new_output(generator)
  local array, i = new_array(generator), generator.i
  array.alias = chance(3) and generator:name("a") or nil
  array.own = (chance(2) or generator.is_plain and not chance(4)) and i
    or pick {
      binary(generator.w, "-", i),
      binary(i, "*", generator.s),
      binary(i, "+", generator.u),
      binary(i, "^", 1),
      binary(binary(generator.x, "*", 4), "+", generator.y),
    }
  return array
end

local function new_table(generator)
  local type, literals = generator:type(), {}
  local array = { name = generator:name("t"), type = type, is_uniform = true, constants = {} }
  array.length = pick { 2, 4, 5, 8, 12, 16, 24, 32, 64, 128 }
  for number = 1, array.length do
    local value = values.constant(type, values.random(type))
    array.constants[number - 1], literals[number] = value.get(), value.code
  end
  local declaration = "static const uniform %s %s[] = { %s };"
  table.insert(
    generator.declarations,
    declaration:format(type.name, array.name, table.concat(literals, ", "))
  )
  return array
end

local function some(generator, make, count)
  local list = {}
  for i = 1, count do
    list[i] = make(generator)
  end
  return list
end

-- Parameters may not alias, so an alias is a local pointer. `s / 8` is a zero that is not known.
local function describe_parameters(generator)
  local names, parameters = { "w", "h", "s", "u" }, {}
  for i, name in ipairs(names) do
    parameters[i] = "uniform int " .. name
  end
  generator.aliases = ""
  for _, array in ipairs(generator.arrays) do
    table.insert(names, array.name)
    table.insert(parameters, ("%s %s[]"):format(array.element, array.name))
    if array.alias then
      local alias = "%s * uniform %s = %s + s / 8;\n"
      generator.aliases = generator.aliases .. alias:format(array.element, array.alias, array.name)
    end
  end
  generator.parameters, generator.arguments =
    table.concat(parameters, ", "), table.concat(names, ", ")
end

local EXPORT = [[
%s
export uniform uint32 %s(%s) {
uint32 total = 0; uniform int listed = 0;
%s
return (uniform uint32)reduce_add(total) + listed;
}
]]

-- Each row is a task.
local TASK = [[
task void %s_row(%s, uniform uint32 * uniform sum) {
uint32 total = 0; uniform int y = taskIndex;
%s
atomic_add_global(sum, (uniform uint32)reduce_add(total));
}]]
local LAUNCH = "uniform uint32 sum = 0; launch[h] %s_row(%s, &sum); sync; listed = sum;"

-- Some passes want what chance would seldom give them: plain programs mostly reach consecutive
-- elements, and narrow ones do so in straight code on bytes and shorts.
local function choose_style(generator)
  local kind = random(12)
  generator.has_soa, generator.is_plain = kind == 1 or kind == 3, kind >= 3 and kind <= 6
  if kind >= 6 and kind <= 7 then
    local narrow = { values.uint8, values.uint8, values.int8, values.uint16, values.int16 }
    generator.is_plain, generator.is_narrow, generator.nestings = true, true, 0
    generator.types = { pick(narrow), pick(narrow) }
  end
  generator.has_products = chance(generator.is_plain and 4 or 12)
end

--- `dropped` is a set of the numbers of parts to leave out, from 1 to the program's `parts`.
function Program.new(seed, may_fuse, dropped)
  math.randomseed(seed)
  local generator = setmetatable({
    seed = seed,
    may_fuse = may_fuse,
    dropped = dropped or {},
    names = 0,
    parts = 0,
    declarations = {},
    arrays = {},
    nestings = random(0, 3),
    favourite_shape = random(1000),
    types = {
      pick { int, values.float },
      pick { int, values.float, values.uint8 },
      pick(values.all),
    },
  }, Generator)
  choose_style(generator)
  local loop = pick(LOOPS)
  generator.inputs = some(generator, new_array, random(2))
  generator.outputs = some(generator, new_output, random(2))
  if loop.is_ordered and chance(8) then
    generator.list = { name = generator:name("a"), element = "uniform int", alignment = 4 }
    table.insert(generator.arrays, generator.list)
  end
  describe_parameters(generator)
  local u = setmetatable({ is_uniform = true }, { __index = generator.u })
  generator.outermost = {
    variables = generator.is_narrow and { u } or { u, generator.i, generator.x },
    tables = some(generator, new_table, not generator.is_narrow and chance(3) and 1 or 0),
    jumps = { "continue" },
    depth = 0,
  }
  local first, name = pick { 0, 0, 0, 1, 5, loop.has_rows and 0 or -3 }, "kernel_" .. seed
  local body_code, body = statements.body(generator)
  local code = generator.aliases .. loop[1]:gsub("%$(%u+)", { FIRST = first, BODY = body_code })
  if generator.has_products then
    code = ("float products = 0;\n%s\ntotal += (int)products;"):format(code)
  end
  if loop.is_task then
    table.insert(generator.declarations, TASK:format(name, generator.parameters, code))
    code = LAUNCH:format(name, generator.arguments)
  end
  local declarations = table.concat(generator.declarations, "\n")
  return setmetatable({
    seed = seed,
    name = name,
    parts = generator.parts,
    arrays = generator.arrays,
    source = EXPORT:format(declarations, name, generator.parameters, code),
    first = first,
    has_rows = loop.has_rows,
    body = body,
  }, Program)
end

local function reference(self, w, h, s, u)
  local v = { w = w, h = h, s = s, u = u, total = 0, listed = 0, iteration = 0 }
  for _, array in ipairs(self.arrays) do
    v[array] = Memory.new()
  end
  for y = 0, self.has_rows and h - 1 or 0 do
    for x = self.first, w - 1 do
      v.x, v.y, v.i, v.iteration = x, y, y * w + x, v.iteration + 1
      self.body(v)
    end
  end
  local run = { w, h, s, u, result = (v.total + v.listed) & 0xffffffff, images = {} }
  for number, array in ipairs(self.arrays) do
    run.images[number] = v[array]:image(array.alignment)
  end
  return run
end

--- The runs that are defined. Each is a list of arguments, with the `result` and arrays' `images`.
function Program:runs()
  math.randomseed(self.seed, 1)
  local runs, whole = {}, self.first + pick { 4, 8, 16, 32, 64, 128 }
  for _, w in ipairs {
    random(0, 2),
    random(3, 20),
    whole,
    random(17, 80),
    random(65, chance(4) and 400 or 150),
  } do
    local h = chance(12) and 0 or random(w > 64 and 2 or 4)
    local is_defined, run =
      pcall(reference, self, w, h, pick { 1, 1, 1, 2, 3, 4, -1, 7 }, random(-3, 20))
    assert(is_defined or run == values.UNDEFINED, run)
    runs[#runs + 1] = is_defined and run or nil
  end
  return runs
end

return Program
