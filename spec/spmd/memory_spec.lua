-- Loads, stores, gathers and scatters, of each element type and of aggregates.
local kernel = require "spec.support.kernel"
local masked = require "spec.support.masked"

-- Each type, with a step that makes its values use all of its bytes.
local steps = {
  { "int8", -1 },
  { "uint8", 2 },
  { "int16", -257 },
  { "uint16", 515 },
  { "int32", -0x01010101 },
  { "uint32", 0x02020203 },
  { "int64", -0x0101010101010101 },
  { "uint64", 0x0101010101010101 },
  { "float", 1.25 },
  { "double", 1 / 3 },
  { "bool" },
}

-- Each is an index in the kernel's terms and in Lua's. No two lanes share one.
local patterns = {
  {
    "contiguous",
    "programIndex + 1",
    function(lane)
      return lane + 1
    end,
  },
  {
    "strided",
    "3 * programIndex",
    function(lane)
      return 3 * lane
    end,
  },
  {
    "reversed",
    "programCount - programIndex",
    function(lane, width)
      return width - lane
    end,
  },
  {
    "scattered",
    "index[programIndex]",
    function(lane, width)
      return lane * 7 % (3 * width)
    end,
  },
}

local source = {}
for _, step in ipairs(steps) do
  for _, pattern in ipairs(patterns) do
    local fields = { T = step[1], NAME = pattern[1], INDEX = pattern[2] }
    source[#source + 1] = ([[
      export void $NAME_$T(uniform int on[], uniform int index[], uniform $T a[], uniform $T b[]) {
        $T value = b[programIndex];
        if (on[programIndex]) {
          $T old = a[$INDEX];
          a[$INDEX] = value;
          value = old;
        }
        b[programIndex] = value;
      }
    ]]):gsub("%$(%u+)", fields)
  end
end

local function values(step, count, seed)
  local random, result = kernel.random(seed), {}
  for i = 1, count do
    if step then
      result[i] = step * random(1, 127)
    else
      result[i] = random(0, 1) == 1
    end
  end
  return result
end

describe("masked memory access", function()
  kernel.each_gang(function(gang)
    local exports, width = gang:load(table.concat(source)), gang.width

    local function check(type, step, pattern, mask)
      local index = gang:lanes(function(lane)
        return pattern[3](lane, width)
      end)
      local a, b = values(step, 3 * width, 1), values(step, width, 2)
      local a_buffer, b_buffer = kernel.buffer(type, a), kernel.buffer(type, b)
      exports[pattern[1] .. "_" .. type](
        mask.buffer,
        kernel.buffer("int", index),
        a_buffer,
        b_buffer
      )
      for i, at in ipairs(index) do
        if mask.on[i - 1] then
          a[at + 1], b[i] = b[i], a[at + 1]
        end
      end
      local setting = pattern[1] .. ", " .. mask.name
      masked.assert_elements(a, a_buffer, setting .. ": what was stored")
      masked.assert_elements(b, b_buffer, setting .. ": what was loaded")
    end

    for _, step in ipairs(steps) do
      it("loads and stores " .. step[1] .. " in the running lanes alone", function()
        for _, pattern in ipairs(patterns) do
          for _, mask in ipairs(gang:masks()) do
            check(step[1], step[2], pattern, mask)
          end
        end
      end)
    end
  end)

  it("reports a gather or a scatter at its own line", function()
    local marked = [[
      struct Pair { float a; int16 b; };
      static inline float fetch(uniform float a[], int i) {
        return a[i]; // performance: gather
      }
      export void f(uniform float a[], uniform Pair pairs[], uniform int index[]) {
        int i = index[programIndex];
        float first =
          pairs[i].a; // performance: gather
        a[i] = // performance: scatter
          fetch(a, i + 9) + first;
      }]]
    for _, target in ipairs { "sse4", "avx2", "avx512" } do
      kernel.check_diagnostics(marked, { target = target, pipeline = "release" })
    end
  end)
end)

-- Each is wrong without its guard in codegen/llvm_faults.c.
masked.describe("despite LLVM's faults", {
  {
    "a masked load stays before a store to the same place",
    "int old = m[programIndex]; m[programIndex] = x; r = old;",
    function(x, c)
      local old = c.m[c.lane]
      c.m[c.lane] = x
      return old
    end,
  },
  {
    "a scatter keeps a mask that was read as bits before it",
    "count_lanes(m, x); count_lanes(m, x + 20);",
    declare = [[static noinline void count_lanes(uniform int m[], int i) {
      m[i] = popcnt((int64)lanemask());
    }]],
    function(x, c)
      c.m[x], c.m[x + 20] = #c.running, #c.running
    end,
  },
})

masked.describe("an aggregate", {
  declare = [[
    struct Point { int x, y, z; };
    struct Mixed { int8 small; double real; bool flag; int16 pair[2]; Point point; int64 wide; };
    struct Rates { uniform int shared; int own; varying int always; };
    static Mixed make(int x) {
      Mixed a = { (int8)x, x + 0.5d, x > 9, { (int16)(2 * x), (int16)(3 * x) }, {
        x, 1, 2 }, (int64)x << 40 };
      return a;
    }
    // 10 * x + 4, and 100 more if x > 9
    static int digest(Mixed a) {
      return a.small + (int)(2 * a.real) + (a.flag ? 100 : 0) + a.pair[0] + a.pair[1] + a.point.x
        + a.point.y + a.point.z + (int)(a.wide >> 40);
    }
    static int plain_digest(Mixed a) { return digest(a) - (a.flag ? 100 : 0); }
  ]],
  {
    "is assigned in the running lanes alone",
    "Mixed a = make(1), b = make(x); if (x & 1) a = b; r = digest(a);",
    function(x)
      return x & 1 == 0 and 14 or 10 * x + 4 + (x > 9 and 100 or 0)
    end,
  },
  {
    "is chosen lane by lane",
    "r = plain_digest(x & 1 ? make(x) : make(2));",
    function(x)
      return x & 1 == 1 and 10 * x + 4 or 24
    end,
  },
  {
    "is gathered from uniform structs, whole and by member",
    [[uniform Point * uniform points = (uniform Point * uniform)m;
      Point p = points[x];
      r = p.x + 2 * p.y + 3 * p.z + points[x + 1].y + (points + x)->z;]],
    function(x, c)
      return c.m[3 * x] + 2 * c.m[3 * x + 1] + 4 * c.m[3 * x + 2] + c.m[3 * x + 4]
    end,
  },
  {
    "is scattered to uniform structs, whole and by member",
    [[uniform Point * varying p = (uniform Point * uniform)m + x % 4 * programCount + programIndex;
      Point value = { x, 2 * x, 3 * x };
      *p = value;
      if (x > 9) p->y = -1;]],
    function(x, c)
      local at = 3 * (x % 4 * c.width + c.lane)
      c.m[at], c.m[at + 1], c.m[at + 2] = x, x > 9 and -1 or 2 * x, 3 * x
    end,
  },
  {
    "of mixed sizes goes through uniform memory",
    [[uniform Mixed table[programCount];
      int at = programCount - 1 - programIndex;
      table[at] = make(1);
      if (x & 1) table[at] = make(x);
      r = plain_digest(table[at]) + table[at].pair[x & 1];]],
    function(x)
      return x & 1 == 1 and 13 * x + 4 or 16
    end,
  },
  {
    "in a varying array keeps each lane's own copy",
    [[Mixed a[3] = { make(1), make(2), make(3) };
      a[x % 3] = make(x);
      varying Mixed * varying p = &a[(x + 1) % 3];
      p->point.y += 1000;
      r = plain_digest(a[x % 3]) + digest(*p);]],
    function(x)
      return 10 * x + 4 + 10 * ((x + 1) % 3 + 1) + 1004
    end,
  },
  {
    "that is varying lies member by member in memory",
    [[varying Point * uniform p = (varying Point * uniform)m;
      Point value = { x, 5, 6 };
      r = p[x & 3].z;
      p[4] = value;]],
    function(x, c)
      for member, value in ipairs { x, 5, 6 } do
        c.m[(11 + member) * c.width + c.lane] = value
      end
      return c.m[(3 * (x & 3) + 2) * c.width + c.lane]
    end,
  },
  {
    "spreads from uniform to varying",
    "Point p = { 1, 2, 3 }; if (x & 1) p = *(uniform Point * uniform)m; r = p.x + p.z;",
    function(x, c)
      return x & 1 == 1 and c.m[0] + c.m[2] or 4
    end,
  },
  {
    "copies its uniform members whole, and its varying ones under the mask",
    [[Rates a = { 1, 2, 3 }, b = { u, x, 2 * x };
      if (x & 1) a = b;
      r = 1000 * a.shared + a.own + a.always;]],
    function(x, c)
      local shared = masked.count(c, function(other)
        return other & 1 == 1
      end) > 0 and 3 or 1
      return 1000 * shared + (x & 1 == 1 and 3 * x or 5)
    end,
  },
  {
    "that is uniform masks its varying members",
    [[uniform Rates a = { 1, 2, 3 }, b = { 1, 2, x };
      if (x & 1) a = b;
      uniform Rates * uniform p = &a;
      if (x > 9) p->always += 100;
      r = a.always + a.own;]],
    function(x)
      return 2 + (x & 1 == 1 and x or 3) + (x > 9 and 100 or 0)
    end,
  },
  {
    "of mixed rates is reached through a varying index",
    [[Rates a[2] = { { 1, x, 10 }, { 2, 2 * x, 20 } };
      a[x & 1].own += 100;
      r = 1000 * a[x & 1].shared + a[0].own + a[1].own + a[x & 1].always;]],
    function(x)
      return 1010 * (1 + (x & 1)) + 3 * x + 100
    end,
  },
  {
    "that is a short vector is masked, indexed and gathered",
    [[int<3> a = { 1, 2, 3 }, b = a * x;
      if (x & 1) a = b + 1;
      a[x % 3] += 1000;
      uniform int<4> table[2] = { { 1, 2, 3, 4 }, { 5, 6, 7, 8 } };
      int<4> row = table[x & 1];
      r = a.x + a.y + a.z + 10000 * (row.w + row[x % 4]);]],
    function(x)
      return 1000 + (x & 1 == 1 and 6 * x + 3 or 6) + 10000 * (8 * (x & 1) + 5 + x % 4)
    end,
  },
  {
    "keeps its value through a chain of assignments that overwrites its source",
    [[uniform Point points[programCount + 1];
      for (uniform int i = 0; i <= programCount; i++) points[i].x = points[i].y = points[i].z = i;
      Point next;
      next = points[programIndex] = points[programIndex + 1];
      r = next.y;]],
    function(_, c)
      return c.lane + 1
    end,
  },
  {
    "is passed as it was before a later argument changed it",
    declare = [[
      static int advance(Point &point) { return ++point.x; }
      static int both(Point before, int after) { return 100 * before.x + after; }]],
    "Point point = { x, 0, 0 }; r = both(point, advance(point));",
    function(x)
      return 101 * x + 1
    end,
  },
  {
    "that is a short vector is added as it was before the other operand changed it",
    declare = "static int<2> grow(int<2> &v) { v = v + 100; return v; }",
    "int<2> v = { 0, x }, sum = v + grow(v); r = sum.y;",
    function(x)
      return 2 * x + 100
    end,
  },
  {
    "is indexed where it is only a value",
    "r = make(x).pair[x & 1] + make(x).point.x;",
    function(x)
      return (3 + (x & 1)) * x
    end,
  },
})

describe("a variable with no initializer", function()
  kernel.each_gang(function(gang)
    it("does not receive what an idle lane computed", function()
      local program <close> = gang:compile [[
        export void f(uniform float sums[], uniform float counts[], uniform float out[]) {
          float count = counts[programIndex], mean, means[2];
          if (count > 0)
            mean = means[1] = sums[programIndex] / count;
          out[programIndex] = (mean + means[1]) * count;
        }]]
      local counts = gang:lanes(function(lane)
        return lane % 2 * 4
      end)
      local out = kernel.buffer("float", gang.width)
      program.exports.f(kernel.buffer("float", counts), kernel.buffer("float", counts), out)
      for lane = 1, gang.width do
        assert.equal(2 * counts[lane], out[lane])
      end
    end)
  end)
end)
