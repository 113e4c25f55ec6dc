-- Buffers of structs, slices, views, bulk copies, and aggregates that are passed by value.
local raises = require "spec.support.raises"
local heddle = require "heddle"

require("spec.support.docs").describe("docs/buffers.md")

local function compile(source, target)
  local program, diagnostics = heddle.compile { source = source, target = target }
  assert(program, tostring(diagnostics))
  return program.exports, program:reflection().structs, program
end

local function set(data, key, value)
  data[key] = value
end

local ITEMS = [[
  struct Point { float x, y; };
  struct Item { int8 tag; Point path[2]; double<3> color; bool on; float16 h; Item *uniform next; };
  export void bump(uniform Item items[], uniform int n) {
    foreach (i = 0 ... n) { items[i].path[1].y += items[i].tag; items[i].color.z = i; }
  }
  export uniform float x_of(uniform Point &p) { return p.x; }
  export uniform int8 next_tag(uniform Item &item) { return item.next->tag; }
  export uniform float first(uniform float x[]) { return x[0]; }
  export uniform float lanes(varying float *uniform x) { return reduce_add(*x); }]]

describe("a buffer of structs", function()
  local k, structs
  setup(function()
    k, structs = compile(ITEMS)
  end)

  it("goes from tables, through a kernel, to tables", function()
    local items =
      heddle.buffer(structs.Item, { {}, { tag = -3, path = { [2] = { y = 1 } }, h = 0.5 } })
    items[2].on = true
    k.bump(items, #items)
    local expected = {
      tag = -3,
      path = { { x = 0, y = 0 }, { x = 0, y = -2 } },
      color = { 0, 0, 1 },
      on = true,
      h = 0.5,
      next = heddle.null,
    }
    assert.same(expected, items:totable()[2])
    assert.same(expected, heddle.totable(items[2]))
    assert.same(expected, heddle.frombytes(structs.Item, items:tobytes(2)):totable()[1])
    assert.equal("Item", items.type)
    local names = {}
    for name in pairs(items[1]) do
      names[#names + 1] = name
    end
    assert.same({ "tag", "path", "color", "on", "h", "next" }, names)
  end)

  it("lends its parts to kernels, and is kept alive by them", function()
    local items = heddle.buffer(structs.Item, { {}, { tag = 9 } })
    items[1].next = items:slice(2).address
    assert.equal(9, k.next_tag(items[1]))
    local point = heddle.buffer(structs.Item, { { path = { {}, { x = 7 } } } })[1].path[2]
    collectgarbage()
    heddle.buffer(structs.Item, 1)
    assert.equal(7, k.x_of(point))
  end)

  it("replaces a whole value, or none of it", function()
    local item = heddle.buffer(structs.Item, { { path = { { x = 1 }, { y = 2 } } } })[1]
    item.path = { item.path[2], item.path[1] }
    local swapped = { { x = 0, y = 2 }, { x = 1, y = 0 } }
    assert.same(swapped, item.path:totable())
    raises("element 2: field 'x': expected a number", set, item, "path", { {}, { x = "1" } })
    assert.same(swapped, item.path:totable())
  end)

  it("checks every access", function()
    local items = heddle.buffer(structs.Item, 1)
    local item = items[1]
    raises("Item has no field 'tga'", function()
      return item.tga
    end)
    raises("Item has no field '1'", set, item, 1, 1)
    raises("Item has no field 'tga'", set, items, 1, { tga = 1 })
    raises("expected the names of Item's fields as keys, got 1", set, items, 1, { 1 })
    raises("from -128 to 127, got 128", set, item, "tag", 128)
    raises("expected an address, got a buffer", set, item, "next", items)
    raises("index 4 is outside a buffer of length 3", set, item.color, 4, 1)
    raises("expected keys from 1 to 3 for a double<3>, got 4", set, item, "color", { 1, 2, 3, 4 })
    raises("laid out as Point, got a struct Item", set, item.path, 1, item)
    raises("heddle.buffer expected", items.tobytes, item)
    raises("heddle.buffer expected", heddle.totable, io.stdout)
  end)

  it("suits any program that has the same layout, and no other", function()
    local export = "export uniform float y_of(uniform P p[]) { return p[0].y; }"
    local _, old, program = compile("struct P { float x, y; };" .. export)
    program:close()
    local points = heddle.buffer(old.P, { { y = 5 } })
    assert.equal(5, compile("struct P { float x; float y; };" .. export).y_of(points))
    assert.equal(0, k.x_of(points))
    for _, members in ipairs { "float y, x;", "int x; float y;", "float x, y, z;" } do
      raises("another layout", compile(("struct P { %s };"):format(members) .. export).y_of, points)
    end
    raises("expected a buffer of float, got a buffer of P", k.first, points)
  end)

  it("is refused where it is not aligned", function()
    local x = heddle.buffer("float", 128)
    assert.equal(0, k.lanes(x))
    raises("aligned to", k.lanes, x:slice(2))
    raises("aligned to 4 bytes", k.x_of, heddle.buffer("uint8", 9):slice(2))
  end)

  it("bounds the nesting of types, even if each inner one was met before", function()
    local inner, members = { kind = "int8", size = 1, alignment = 1 }, {}
    local function buffer_of_depth(depth)
      for i = #members + 1, depth - 1 do
        local only = { name = "m", offset = 0, type = inner }
        inner = { kind = "struct", name = "S", size = 1, alignment = 1, members = { only } }
        members[i] = { name = "m" .. i, offset = i - 1, type = inner }
      end
      return heddle.buffer({ kind = "struct", size = depth, alignment = 1, members = members }, 1)
    end
    assert.equal(0, buffer_of_depth(100):totable()[1].m2.m.m)
    assert.error_matches(function()
      buffer_of_depth(101)
    end, "nested too deeply")
  end)

  it("survives a type whose fields are replaced by anything", function()
    local _, _, program = compile(ITEMS)
    local values = { -1, 0, 1, 3, 64, 1 << 40, math.maxinteger, 0.5, "struct", "array", {}, false }
    local made = 0
    math.randomseed(7)
    for _ = 1, 1500 do
      local item = program:reflection().structs.Item
      local member = item.members[math.random(#item.members)]
      local parts = { item, member, member.type, item.members }
      local keys = { "kind", "size", "alignment", "count", "offset", "type", "element", "name", 1 }
      local value = math.random(8) == 1 and item or values[math.random(#values)]
      parts[math.random(#parts)][keys[math.random(#keys)]] = value
      local succeeded, buffer = pcall(heddle.buffer, item, item.size == 1 << 40 and 0 or 1)
      if succeeded then
        buffer:write(buffer:totable())
        made = made + 1
      end
    end
    assert.is_true(made > 100 and made < 1400)
  end)
end)

describe("slices, views and copies", function()
  it("share memory, and keep its owner alive", function()
    local alive = setmetatable({ heddle.buffer("int", { 1, 2, 3, 4 }) }, { __mode = "v" })
    local middle = heddle.view("int", alive[1].address, 4, alive[1]):slice(2):slice(1, 2)
    collectgarbage()
    middle[2] = 9
    assert.same({ 1, 2, 9, 4 }, alive[1]:totable())
    local address = math.tointeger(tonumber(("%p"):format(middle.address)))
    assert.same({ 2, 9 }, heddle.view("int", address, 2):totable())
  end)

  it("copy at an offset, even between overlapping parts", function()
    local x = heddle.buffer("uint8", { 1, 2, 3, 4, 5 })
    x:write(x:slice(1, 3), 2)
    assert.equal("\1\1\2\3\5", x:tobytes())
    x:write("ab", 4)
    x:write({ 7 })
    x:write("", 6)
    assert.equal("\7\1\2ab", x:tobytes())
    assert.same({ 1, 2 }, x:totable(2, 2))
    assert.equal("", heddle.view("float", heddle.null, 0):tobytes())
  end)

  it("refuse what does not fit", function()
    local x = heddle.buffer("int", 4)
    for _, method in ipairs { x.slice, x.tobytes, x.totable } do
      raises("starts outside", method, x, 0)
      raises("starts outside", method, x, 6)
      raises("ends outside", method, x, 2, 4)
      raises("negative", method, x, 1, -1)
      raises("too large", method, x, 2, math.maxinteger)
    end
    raises("ends outside", x.write, x, x, 2)
    raises("whole number", x.write, x, "abc")
    raises("its float is not laid out as", x.write, x, heddle.buffer("float", 1))
    raises("bad element 2", x.write, x, { 1, "2" })
    raises("buffer, string or table expected", x.write, x, 1)
    assert.same({ 0, 0, 0, 0 }, x:totable())
    raises("null", heddle.view, "int", heddle.null, 1)
    raises("not aligned", heddle.view, "int", 2, 1)
    raises("negative", heddle.view, "int", -4, 1)
    raises("light userdata or integer", heddle.view, "int", x, 1)
  end)
end)

describe("aggregates passed by value", function()
  local CASES = {
    { "", {} },
    { "int8 a;", { a = -2 } },
    { "float a, b, c;", { a = 1, b = 2, c = 3 } },
    { "int a; float b; double c;", { a = 1, b = 2, c = 3 } },
    { "double a; int16 b[3];", { a = 1, b = { 2, 3, 4 } } },
    { "float<2> a;", { a = { 1, 2 } } },
    { "double<3> a; bool b;", { a = { 1, 2, 3 }, b = true } },
    { "int a[200];", { a = heddle.buffer("int", 200):totable() } },
  }
  CASES[#CASES][2].a[200] = 5

  for _, target in ipairs { "host", "nvptx-sim" } do
    it("arrive and return on " .. target .. ", also once registers have run out", function()
      local source = "export uniform float<3> twice(uniform float<3> v) { return 2 * v; }"
      for i, case in ipairs(CASES) do
        source = source
          .. ([[
          struct S# { %s };
          export uniform S# pick#(uniform S# a, uniform S# b, uniform S# c, uniform S# d,
                                  uniform S# e, uniform S# f, uniform S# g, uniform int n) {
            if (n == 1) return a;
            return g;
          }]]):gsub("#", i):format(case[1])
      end
      local k, structs = compile(source, target)
      assert.same({ 2, 4, 6 }, k.twice { 1, 2, 3 })
      assert.same({ 2, 4, 6 }, k.twice(heddle.buffer("float", { 1, 2, 3 })))
      for i, case in ipairs(CASES) do
        local pick, value = k["pick" .. i], case[2]
        local held = heddle.buffer(structs["S" .. i], { value })[1]
        assert.same(value, pick(value, {}, {}, {}, {}, {}, {}, 1))
        assert.same(value, pick({}, {}, {}, {}, {}, {}, held, 7))
      end
    end)
  end

  it("keep their alignment among others", function()
    local k = compile [[
      struct Odd { int a[5]; }; struct Wide { int a[20]; } __attribute__((aligned(64)));
      export uniform int f(uniform Odd odd, uniform Wide wide) { return odd.a[4] + wide.a[19]; }]]
    assert.equal(7, k.f({ a = { [5] = 3 } }, { a = { [20] = 4 } }))
  end)

  it("are checked, and bounded", function()
    local k = compile [[
      struct Small { int a; }; struct Huge { int a[100000]; };
      export void small(uniform Small s) {}
      export void huge(uniform Huge h) {}]]
    raises("Small s): expected a table, or data laid out as Small, got 1", k.small, 1)
    raises("Small has no field 'b'", k.small, { b = 1 })
    raises("more than 64 KiB by value", k.huge, {})
  end)

  it("are safe from a finalizer that closes the program", function()
    for delay = 1, 12 do
      local k, _, program =
        compile "struct S { int a[300]; }; export uniform S f(uniform S s) { return s; }"
      local function close_after(cycles)
        setmetatable({}, {
          __gc = function()
            return cycles == 1 and program:close() or cycles > 1 and close_after(cycles - 1)
          end,
        })
      end
      close_after(delay % 2 + 1)
      local succeeded, result
      repeat
        succeeded, result =
          pcall(delay > 6 and k.f or program.reflection, delay > 6 and {} or program)
      until not succeeded
      assert.matches("closed", result)
    end
  end)
end)
