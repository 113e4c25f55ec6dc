-- foreach and foreach_tiled over ranges, and foreach_active and foreach_unique over lanes.
local kernel = require "spec.support.kernel"
local masked = require "spec.support.masked"

local INT_MAX, INT_MIN = 0x7fffffff, -0x80000000
local MARGIN = 70 -- elements past the end of a range, which must stay as they were

local function filled(size, value_of)
  local values = {}
  for i = 0, size + MARGIN - 1 do
    values[i + 1] = i < size and value_of(i) or 0
  end
  return values
end

for _, keyword in ipairs { "foreach", "foreach_tiled" } do
  local source = ([[
    export void line(uniform int a[], uniform int first, uniform int end) {
      FOREACH (i = first ... end) a[i - first] += (i & 1023) + 1;
    }
    export void box(uniform int a[], uniform int first, uniform int depth, uniform int height,
                    uniform int width) {
      FOREACH (z = 0 ... depth, y = first ... first + height, x = -2 ... width - 2)
        a[(z * height + (y - first)) * width + x + 2] += 1000000 * z + 1000 * (y - first) + x + 3;
    }
    export void plane(uniform int a[], uniform int height, uniform int width) {
      FOREACH (y = 0 ... height, x = 0 ... width) {
        if ((x + y) % 3 == 0) continue;
        for (int k = 0; k < 9; k++) { if (k > x) break; a[y * width + x]++; }
      }
    }
    export uniform int total(uniform int a[], uniform int n) {
      int sum = 0;
      FOREACH (i = 0 ... n) sum += a[i] + 600 / (n - i);
      return (uniform int)reduce_add(sum);
    }
    export void moving_bound(uniform int a[], uniform int n) {
      FOREACH (i = 0 ... n++) { a[i] = 1; n = 0; }
    }
  ]]):gsub("FOREACH", keyword)

  describe(keyword, function()
    kernel.each_gang(function(gang)
      local exports, width = gang:load(source), gang.width
      local sizes = { 0, 1, width - 1, width, width + 1, 2 * width, 5 * width + 3 }

      local function check_line(first, last)
        local size = math.max(last - first, 0)
        local a = kernel.buffer("int", size + MARGIN)
        exports.line(a, first, last)
        local expected = filled(size, function(i)
          return (first + i & 1023) + 1
        end)
        masked.assert_elements(expected, a, ("%d ... %d"):format(first, last))
      end

      it("visits each index once, wherever the range starts and ends", function()
        for _, size in ipairs(sizes) do
          for _, first in ipairs { 0, 3, -5, -1000 } do
            check_line(first, first + size)
          end
        end
      end)

      it("reaches the ends of int without wrapping", function()
        for _, size in ipairs(sizes) do
          check_line(INT_MAX - size, INT_MAX)
          check_line(INT_MIN, INT_MIN + size)
        end
      end)

      it("does nothing for a range that runs backwards", function()
        check_line(5, 4)
        check_line(0, -100)
        check_line(INT_MAX, INT_MIN)
        check_line(10, INT_MIN + 1)
      end)

      it("covers three dimensions, ragged or empty", function()
        local shapes = {
          { 1, 1, 1 },
          { 2, 4, width },
          { 3, 5, width + 3 },
          { 5, 9, 3 },
          { 0, 2, 2 },
          { 2, 0, 2 },
          { 2, 2, 0 },
        }
        for _, shape in ipairs(shapes) do
          local depth, rows, columns = table.unpack(shape)
          local expected = filled(depth * rows * columns, function(i)
            return 1000000 * (i // columns // rows) + 1000 * (i // columns % rows) + i % columns + 1
          end)
          for _, first in ipairs { -1, INT_MAX - rows } do
            local a = kernel.buffer("int", #expected)
            exports.box(a, first, depth, rows, columns)
            masked.assert_elements(expected, a, table.concat(shape, " by "))
          end
        end
      end)

      it("lets lanes continue, and loop on their own", function()
        for _, columns in ipairs(sizes) do
          local expected = filled(5 * columns, function(i)
            local y, x = i // columns, i % columns
            return (x + y) % 3 == 0 and 0 or math.min(x + 1, 9)
          end)
          local a = kernel.buffer("int", #expected)
          exports.plane(a, 5, columns)
          masked.assert_elements(expected, a, "5 by " .. columns)
        end
      end)

      it("keeps the tail's idle lanes out of outer variables and divisions", function()
        for _, size in ipairs(sizes) do
          local values, expected = {}, 0
          for i = 0, size + MARGIN do
            values[i + 1] = i + 1
            expected = expected + (i < size and i + 1 + 600 // (size - i) or 0)
          end
          assert.equal(expected, exports.total(kernel.buffer("int", values), size))
        end
      end)

      it("reads its bounds once", function()
        local expected = filled(3 * width + 1, function()
          return 1
        end)
        local a = kernel.buffer("int", #expected)
        exports.moving_bound(a, 3 * width + 1)
        masked.assert_elements(expected, a, "a")
      end)
    end)
  end)
end

local function distinct(c, key_of)
  local seen = {}
  return masked.count(c, function(x)
    local is_new = not seen[key_of(x)]
    seen[key_of(x)] = true
    return is_new
  end)
end

masked.describe("under a mask", {
  {
    "foreach uses every lane, and gives the mask back",
    "foreach (i = 0 ... 2 * programCount + 1) m[i] = i; r = x;",
    function(x)
      return x
    end,
    once = function(c)
      for i = 0, 2 * c.width do
        c.m[i] = i
      end
    end,
  },
  {
    "foreach_active runs the lanes one at a time, in order",
    [[uniform int n = 0; foreach_active (lane) { r = 100 * n++ + (int)lane;
      m[lane] = popcnt((int64)lanemask()); }]],
    function(_, c)
      c.m[c.lane] = 1
      return 100 * masked.count(c, function(_, lane)
        return lane < c.lane
      end) + c.lane
    end,
  },
  {
    "foreach_active lets a lane continue",
    [[foreach_active (lane) { if (x > 9) continue; m[0] += extract(x, (uniform int)lane);
      r = 1; } r++;]],
    function(x, c)
      c.m[0] = c.m[0] + (x > 9 and 0 or x)
      return x > 9 and 0 or 2
    end,
  },
  {
    "foreach_unique runs once for each value, with that value's lanes",
    "foreach_unique (v in x % 4) { m[v] = popcnt((int64)lanemask()); m[4]++; r = v; x = 0; }",
    function(x, c)
      c.m[x % 4] = masked.count(c, function(other)
        return other % 4 == x % 4
      end)
      return x % 4
    end,
    once = function(c)
      c.m[4] = c.m[4] + distinct(c, function(x)
        return x % 4
      end)
    end,
  },
  {
    "foreach_unique takes floats, wide integers and pointers, and nests",
    [[foreach_unique (f in x * 0.5f) foreach_unique (w in (int64)(x & 1) << 40)
        foreach_unique (p in m + x) { if (w != 0) continue; r = *p + (int)(2 * f); }]],
    function(x, c)
      return x & 1 == 0 and c.m[x] + x or nil
    end,
  },
  {
    "foreach_unique ends though a value is not equal to itself",
    "r = 0; foreach_unique (f in x & 1 ? floatbits(0x7fc00000) : 1.0f) r++;",
    function()
      return 1
    end,
  },
})
