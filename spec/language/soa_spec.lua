-- soa<N>: layout, indexing, pointers, restrictions, and the code that a foreach gets.
local kernel = require "spec.support.kernel"
local masked = require "spec.support.masked"

-- Where int `column` of element `i` lies, in blocks of `width` elements with `columns` ints each.
local function at(i, column, width, columns)
  return i // width * width * columns + column * width + i % width
end

local function pair(i, column)
  return at(i, column, 4, 2)
end

local function nested(i, column)
  return at(i, column, 2, 6)
end

masked.describe("an soa array", {
  declare = [[
    struct Pair { int a, b; };
    struct Nested { int n[2]; Pair pair; int<2> v; };
    typedef soa<4> Pair Pairs;
    #define PAIRS ((soa<4> Pair * uniform)m)
    #define NESTED ((soa<2> Nested * uniform)m)
  ]],
  {
    "is indexed at either rate",
    "r = PAIRS[x].b - PAIRS[u + 2].a; PAIRS[20 + programIndex].b += x;",
    function(x, c)
      c.m[pair(20 + c.lane, 1)] = c.m[pair(20 + c.lane, 1)] + x
      return c.m[pair(x, 1)] - c.m[pair(5, 0)]
    end,
  },
  {
    "loads and stores whole elements",
    [[Nested one = NESTED[x % 8]; uniform Pair same = NESTED[u].pair;
      r = one.n[1] + 2 * one.v.y + 3 * same.b; NESTED[8 + programIndex] = one;
      NESTED[8 + programIndex].pair = same;]],
    function(x, c)
      for column = 0, 5 do
        local from = (column == 2 or column == 3) and 3 or x % 8
        c.m[nested(8 + c.lane, column)] = c.m[nested(from, column)]
      end
      return c.m[nested(x % 8, 1)] + 2 * c.m[nested(x % 8, 5)] + 3 * c.m[nested(3, 3)]
    end,
  },
  {
    "reaches into arrays and short vectors",
    "r = NESTED[u].n[x & 1] + NESTED[x % 8].v.yx.x; NESTED[8 + programIndex].v += x;",
    function(x, c)
      for column = 4, 5 do
        c.m[nested(8 + c.lane, column)] = c.m[nested(8 + c.lane, column)] + x
      end
      return c.m[nested(3, x & 1)] + c.m[nested(x % 8, 5)]
    end,
  },
  {
    "has pointers that step by elements, in both directions",
    [[Pairs * uniform p = &PAIRS[u]; p += 3; Pairs *q = p + x; --q;
      r = q->a + q[-4].b + p[-5].b + 100000 * (q - p);]],
    function(x, c)
      return c.m[pair(5 + x, 0)] + c.m[pair(1 + x, 1)] + c.m[pair(1, 1)] + 100000 * (x - 1)
    end,
  },
  {
    "has pointers that compare as their elements do",
    [[Pairs * uniform p = PAIRS + 6; Pairs *q = &PAIRS[x];
      r = (q < p) + 2 * (q == p) + 4 * (q >= p + 3) + 8 * (q != NULL);]],
    function(x)
      return (x < 6 and 1 or 0) + (x == 6 and 2 or 0) + (x >= 9 and 4 or 0) + 8
    end,
  },
  {
    "gives the addresses of members",
    [[soa<2> Pair *inner = &NESTED[x % 8].pair; uniform int *one = &NESTED[8 + programIndex].v.x;
      *one = x; r = inner->b + sum(NESTED[x % 8].pair);]],
    declare = "static noinline int sum(const Pair &p) { return p.a + p.b; }",
    function(x, c)
      c.m[nested(8 + c.lane, 4)] = x
      return c.m[nested(x % 8, 2)] + 2 * c.m[nested(x % 8, 3)]
    end,
  },
  {
    "is a local variable, a constant or a member",
    [[struct Holder { int before; soa<8> Small items[5]; } holder;
      static const Pairs table[] = { { { 1, 2, 3, 4 }, { 5, 6, 7, 8 } }, { { 9 }, { 10, 11 } } };
      Small value = { x, x + 0.5, x > 4 }; holder.items[programIndex + 1] = value;
      value = holder.items[1 + programIndex];
      r = value.small + 2 * value.real + value.flag + 100 * table[x % 6].b;]],
    declare = "struct Small { int8 small; double real; bool flag; };",
    function(x)
      return 3 * x + 1 + (x > 4 and 1 or 0) + 100 * ({ 5, 6, 7, 8, 10, 11 })[x % 6 + 1]
    end,
  },
  {
    "is an argument of a template",
    "r = second(PAIRS + 1, x);",
    declare = [[template <typename T, int N>
      int second(soa<N> T * uniform p, int i) { return N * p[i].b; }]],
    function(x, c)
      return 4 * c.m[pair(x + 1, 1)]
    end,
  },
})

local WIDTHS = { 1, 2, 4, 8, 32 }

local LOOP = [[
export void loop_$(soa<$> Point points[], uniform int skip, uniform int from, uniform int to) {
  soa<$> Point * uniform p = points + skip;
  foreach (i = from ... to) p[i].y += p[i].x - i;
}
]]

describe("a foreach over an soa array", function()
  kernel.each_gang(function(gang)
    local source = "struct Point { int x, y, z; };"
    for _, width in ipairs(WIDTHS) do
      source = source .. LOOP:gsub("%$", width)
    end
    local exports = gang:load(source)
    for _, width in ipairs(WIDTHS) do
      it(("of width %d touches its range, however that is aligned"):format(width), function()
        local ranges = { { 0, 0, 70 }, { 0, 1, 70 }, { 3, 29, 61 }, { 39, -7, 30 }, { 5, 2, 3 } }
        for _, range in ipairs(ranges) do
          local skip, from, to = table.unpack(range)
          local values = {}
          for i = 1, 3 * 96 do
            values[i] = 11 * i
          end
          local points = kernel.buffer("int", values)
          exports["loop_" .. width](points, skip, from, to)
          for i = from, to - 1 do
            local x = 1 + at(i + skip, 0, width, 3)
            values[x + width] = values[x + width] + values[x] - i
          end
          masked.assert_elements(values, points, table.concat(range, " "))
        end
      end)
    end
  end)

  local function optimized(width, body)
    local source = ("struct P { float x, y; double d; }; soa<%d> P all[64]; %s"):format(width, body)
    return (kernel.translate(source, "assembly", { target = "avx2", width = 8 }))
  end

  for _, width in ipairs { 2, 4, 8, 16 } do
    it(("of width %d is plain vector code if it starts aligned"):format(width), function()
      local code =
        optimized(width, "export void f() { foreach (i = 0 ... 128) all[i].x *= all[i].y; }")
      assert.matches("vmulps", code)
      for _, slow in ipairs { "gather", "maskmov", "vmovss", "test" } do
        assert.not_matches(slow, code)
      end
    end)
  end

  it("tests an unknown start once, and carries a sum out of either loop", function()
    local source = [[struct P { int x, y; };
      export uniform int f(soa<8> P p[], uniform int from, uniform int to) {
        int sum = 0;
        foreach (i = from ... to) sum += p[i].x * p[i].y;
        return reduce_add(sum);
      }]]
    local ir = kernel.translate(source, "ir", { width = 8 })
    assert.matches("load <8 x i32>[^:]*load <8 x i32>", ir)
    local program <close> = kernel.compile(source, { width = 8 })
    local values = {}
    for i = 0, 39 do
      values[1 + at(i, 0, 8, 2)], values[1 + at(i, 1, 8, 2)] = i, 2
    end
    for from = 0, 9 do
      assert.equal(
        (from + 36) * (37 - from),
        program.exports.f(kernel.buffer("int", values), from, 37)
      )
    end
  end)

  it("spreads over a GPU's grid, unless it reads another element that it writes", function()
    kernel.check_diagnostics(
      [[struct P { float x; int8 n; };
        export void apart(soa<8> P p[], uniform int n) {
          foreach (i = 0 ... n) p[i].x += p[i].n++;
        }
        export void chained(soa<8> P p[], uniform int n) {
          foreach (i = 0 ... n) p[i].x += p[i + 1].x; // performance: runs on one warp
        }]],
      { target = "nvptx" }
    )
  end)

  it("needs no gather where only the run shows the start", function()
    kernel.check_diagnostics(
      [[struct P { float x, y; };
        export void f(soa<8> P p[], uniform int k[], uniform int from, uniform int to) {
          foreach (i = from ... to) {
            p[i].x *= p[i + 1].y;
            k[i] = p[k[i] + 1].y; // performance: gather
          }
        }]],
      { target = "avx2", width = 8 }
    )
  end)
end)

describe("soa", function()
  it("is allocated by the block", function()
    local program <close> = kernel.compile [[
      struct P { int8 a; int64 b; };
      export uniform int64 f(uniform int blocks) {
        soa<4> P * uniform p = uniform new soa<4> P[blocks];
        soa<4> P *own = new soa<4> P[2];
        foreach (i = 0 ... 4 * blocks) p[i].a = p[i].b = i;
        own[7] = p[4 * blocks - 1];
        uniform int64 last = reduce_max(own[7].a + own[7].b);
        delete[] p;
        delete[] own;
        return last;
      }]]
    assert.equal(70, program.exports.f(9))
  end)

  it("has the sizes of C structs of arrays", function()
    local program <close> = kernel.compile [[
      struct P { float x, y[3]; int8 b; bool q; double d; };
      struct Q { int a; P p[2], r, *pointer; float<3> v; };
      export void f(uniform int sizes[]) {
        soa<8> Q q[2];
        sizes[0] = sizeof(soa<4> P); sizes[1] = sizeof(q); sizes[2] = sizeof(q[0].r);
      }]]
    local sizes = kernel.buffer("int", 3)
    program.exports.f(sizes)
    assert.same({ 104, 1632, 32 }, sizes:totable())
  end)

  it("is a struct of arrays in a header", function()
    local header = kernel.translate(
      [[struct P { float x, y[3]; };
        struct Q { P p[2], *pointer; int<3> v; };
        export void f(soa<8> Q q[]) {}]],
      "header"
    )
    header = header:gsub("%s+", " ")
    for _, part in ipairs {
      "struct P_SOA8 { float x[8]; float y[3][8]; };",
      "struct Q_SOA8 { struct P_SOA8 p[2]; struct P *pointer[8]; int32_t v[3][8]; };",
      "void f(struct Q_SOA8 *q);",
    } do
      assert.matches(part, header, 1, true)
    end
  end)

  it("reports what it cannot do", function()
    kernel.check_diagnostics [[
      struct P { float x, y[2]; };
      struct Bound { uniform int n; };
      struct Later;
      soa<3> P a[2]; // error: power of two
      soa<8192> P b[2]; // error: from 1 to 4096
      soa<4> float c[2]; // error: needs an ordinary struct
      soa<4> Bound d[2]; // error: its member 'n' is 'uniform int32'
      varying soa<4> P e[2]; // error: both soa and varying
      soa<4> Later *g; // error: not defined yet
      soa<4> soa<4> P h; // error: only once
      soa<4> P p[2];
      void f() {
        void *any = (void *)p; // error: more than an address
        any = &p[1]; // error: more than an address
        soa<8> P *wider = p; // error: cannot convert 'soa<4> P * uniform'
        uniform P &one = p[1]; // error: lie apart
        uniform float *row = p[1].y; // error: has no address
        uniform P same = p[programIndex]; // error: cannot become uniform
      }]]
  end)
end)
