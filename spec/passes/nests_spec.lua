-- The passes for sums in loop nests: jam, unfuse-sums, version-wraps and version-full.
local kernel = require "spec.support.kernel"

local function with(pass, settings)
  return { policy = { passes = { [pass] = settings } } }
end

local function wrap(body)
  return ([[
    export void f(uniform int out[], uniform int data[], uniform int n, uniform int k) {
      %s
    }]]):format(body)
end

local function is_changed(source, pass, settings)
  local function translate(options)
    options.target = "avx2"
    return (kernel.translate(source, "ir", options))
  end
  return translate(with(pass, settings)) ~= translate(with(pass, false))
end

local SUM = "int x = i; for (uniform int j = 0; j < k; j++) x = 3 * x + data[i + j + programIndex];"

local ROWS = "for (uniform int i = 0; i < n; i++) {"

local JAMMED = {
  {
    "values that change places",
    "int a = 1, b = 2, c = 3;"
      .. ROWS
      .. SUM
      .. "int t = a; a = b; b = c; c = t + x; } out[programIndex] = a + 3 * b + 7 * c;",
  },
  {
    "a counter and a last value that outlive it",
    "uniform int i, before = -1; int last = 0; for (i = 1; i < 2 * n; i += 3) {"
      .. SUM
      .. "out[i] = extract(x, 0) + before; before = i; last = x; }"
      .. "out[0] = i + before; out[32 + programIndex] = last;",
  },
  {
    "an end at the top of int",
    "for (uniform int u = 0x7fffffff - n; u < 0x7fffffff; u++) { uniform int i = u & 15;"
      .. SUM
      .. "out[i + programIndex] += x; }",
  },
  {
    "an end near the bottom of int",
    "for (uniform int u = INT32_MIN; u < INT32_MIN + n; u++) { uniform int i = u & 15;"
      .. SUM
      .. "out[i + programIndex] += x; }",
  },
  { "rows", "for (uniform int i = 0; i < n; i++) {" .. SUM .. "out[i + programIndex] += x; }" },
  {
    "an unsigned counter that steps by gangs",
    "for (uniform uint32 u = 1; u < n * programCount; u += programCount) { uniform int i = u;"
      .. SUM
      .. "out[i + programIndex] = x; }",
  },
  {
    "a partial mask",
    "if (programIndex % 3 != k - 2) for (uniform int i = 0; i < n; i++) {"
      .. SUM
      .. "out[2 * programIndex + i] = x; }",
  },
  {
    "a foreach and a reduction",
    [[for (uniform int i = 0; i < n; i++) {
        int x = 0;
        foreach (j = 0 ... k * programCount + 1) x += data[i + j] * data[j];
        out[i] = reduce_add(x);
      }]],
  },
  {
    "a total and a uniform store",
    "int total = 0; for (uniform int i = 0; i < n; i++) {"
      .. SUM
      .. "total = (5 * total + x) & 4095; out[i / 2] += extract(total, 0); }",
  },
}

local function reading(setup, pointer)
  return setup .. ROWS .. SUM:gsub("data", pointer) .. "out[i + 1 + programIndex] = x; }"
end

local LEFT = {
  { "may read its output", reading("uniform int *uniform p = k > 1 ? out : data;", "p") },
  { "reads its output by a table", reading("uniform int *uniform p[] = {out, data};", "p[j & 1]") },
  {
    "reads its output by an integer",
    reading("uniform int64 p = (uniform int64)out + k;", "((uniform int *uniform)p)"),
  },
  {
    "reads what it stored",
    "for (uniform int i = 0; i < n; i++) {" .. SUM .. "data[i] = extract(x, 0); }",
  },
  {
    "is a triangle",
    "for (uniform int i = 0; i < n; i++) {"
      .. SUM:gsub("j < k", "j < i")
      .. "out[i + programIndex] = x; }",
  },
  {
    "may break",
    "for (uniform int i = 0; i < n; i++) { if (data[k] == n) break;"
      .. SUM
      .. "out[i + programIndex] = x; if (any(x == 7)) break; }",
  },
}

-- Near the top of uint32, the tile's one test fails although no index wraps.
local TILE = [[
  export void f(uniform int out[], uniform int data[], uniform uint32 first, uniform uint32 rows,
                uniform int64 origin) {
    uniform int *uniform far = data - origin;
    int tile[4] = {1, 2, 3, 4};
    for (uniform uint32 row = 0; row < rows; row++)
      for (uniform int i = 0; i < 4; i++)
        tile[i] = 3 * tile[i] + far[first + row + i * programCount + programIndex];
    for (uniform int i = 0; i < 4; i++) out[i * programCount + programIndex] = tile[i];
  }]]

-- Only the two ends of the ring are touched, so it takes little memory.
local RING = [[
  export void f(uniform int out[], uniform uint32 a, uniform uint32 b, uniform uint32 rows) {
    uniform uint8 *uniform ring = uniform new uniform uint8[1ll << 32];
    for (uniform int i = -200; i < 200; i++) ring[(uniform uint32)i] = i % 127 + 127;
    int tile[4] = {0, 0, 0, 0};
    #define ADD(i) tile[i] = 3 * tile[i] + ring[a + b + row + i * programCount + programIndex]
    for (uniform uint32 row = 0; row < rows; row++) { ADD(1); ADD(3); ADD(0); ADD(2); }
    for (uniform int i = 0; i < 4; i++) out[i * programCount + programIndex] = tile[i];
    delete[] ring;
  }]]

local STRIPS = wrap [[
  if (programIndex != k)
    for (int i = programIndex * n; i < (programIndex + 1) * n; i++) out[i] += data[i] + 1;]]

local DOT = [[
  export uniform float f(uniform float a[], uniform float b[], uniform int n) {
    float sum = 0;
    foreach (i = 0 ... n) sum += a[i] * b[i];
    return reduce_add(sum);
  }]]

describe("loop nests", function()
  kernel.each_cpu_gang(function(gang)
    if gang.pipeline ~= "release" then
      return
    end
    local width, data, random = gang.width, {}, kernel.random(1)
    for i = 1, 12 * width + 32 do
      data[i] = random(0, 30)
    end

    for _, case in ipairs(JAMMED) do
      local plain = gang:load(wrap(case[2]), with("jam", false))
      local jammed = gang:load(wrap(case[2]), with("jam", { always = true }))
      it("jam keeps the results of " .. case[1], function()
        local function run(exports, n)
          local out = kernel.buffer("int", #data)
          exports.f(out, kernel.buffer("int", data), n, 3)
          return out:totable()
        end
        for _, n in ipairs { 0, 1, 3, 4, 5, 10 } do
          assert.same(run(plain, n), run(jammed, n), n)
        end
      end)
    end

    local tile = gang:load(TILE)
    it("a tile's sums go on when a test for wrapping fails midway", function()
      local half, whole = 1 << 31, 1 << 32
      for _, first in ipairs { 0, half - 4 * width, half - 2, whole - 4 * width - 5 } do
        local out, expected = kernel.buffer("int", 4 * width), {}
        tile.f(out, kernel.buffer("int", data), first, 6, first)
        for i = 1, 4 * width do
          expected[i] = (i - 1) // width + 1
          for row = 0, 5 do
            expected[i] = 3 * expected[i] + data[i + row]
          end
        end
        assert.same(expected, out:totable(), first)
      end
    end)

    local ring = gang:load(RING)
    it("a tile's sums are right whichever of its gangs has the index that wraps", function()
      for first = -4 * width - 4, 1 do
        local out, expected = kernel.buffer("int", 4 * width), {}
        ring.f(out, (1 << 31) - 1, (1 << 31) + 1 + first, 3)
        for i = 1, 4 * width do
          expected[i] = 0
          for row = 0, 2 do
            expected[i] = 3 * expected[i] + math.fmod(first + row + i - 1, 127) + 127
          end
        end
        assert.same(expected, out:totable(), first)
      end
    end)

    local counting = gang:load((TILE:gsub("row%+%+%)", "row++, out[4 * programCount]++)")))
    it("an iteration that starts again stores once", function()
      local out, first = kernel.buffer("int", 4 * width + 1), (1 << 31) - 4 * width - 2
      counting.f(out, kernel.buffer("int", data), first, 6, first)
      assert.equal(6, out:totable()[#out])
    end)

    local strips = gang:load(STRIPS)
    it("each running lane walks its own strip", function()
      for _, case in ipairs { { 0, -1 }, { 1, -1 }, { 5, -1 }, { 5, 0 } } do
        local n, idle, expected = case[1], case[2], {}
        local out = kernel.buffer("int", 6 * width)
        strips.f(out, kernel.buffer("int", data), n, idle)
        for i = 1, #out do
          expected[i] = i <= n * width and (i - 1) // n ~= idle and data[i] + 1 or 0
        end
        assert.same(expected, out:totable())
      end
    end)

    local shifted = gang:load(wrap [[
      int shift = data[programIndex];
      foreach (i = 0 ... n) if (i != k) out[i] = data[i + shift];]])
    it("an index that adds a lane's own shift to the counter is exact", function()
      local n, out, expected = 3 * width + 1, kernel.buffer("int", 4 * width), {}
      for _, skipped in ipairs { 2, -1 } do
        shifted.f(out, kernel.buffer("int", data), n, skipped)
        for i = 0, #out - 1 do
          expected[i + 1] = i < n and i ~= skipped and data[i + data[i % width + 1] + 1] or 0
        end
        assert.same(expected, out:totable())
      end
    end)

    local dot = gang:load(DOT)
    it("a sum of products has every term", function()
      local a, n, expected = kernel.buffer("float", data), 5 * width + 1, 0
      for i = 1, n do
        expected = expected + data[i] * data[i]
      end
      assert.equal(expected, dot.f(a, a, n))
    end)
  end)

  for _, case in ipairs(JAMMED) do
    it("jam takes a loop with " .. case[1], function()
      assert.is_true(is_changed(wrap(case[2]), "jam", { always = true }))
    end)
  end

  for _, case in ipairs(LEFT) do
    it("jam leaves a loop that " .. case[1], function()
      assert.is_false(is_changed(wrap(case[2]), "jam", { always = true }))
    end)
  end

  it("version-full takes strips", function()
    assert.is_true(is_changed(STRIPS, "version-full", {}))
  end)

  it("version-wraps takes a tile", function()
    assert.is_true(is_changed(TILE, "version-wraps", {}))
  end)

  it("version-wraps lets a test stand for the later ones of higher indices", function()
    local ir = kernel.translate(RING, "ir", { target = "avx2" }):match("define void @f%(.-\n}")
    assert.equal(2, select(2, ir:gsub("label %%again", "")))
  end)

  it("unfuse-sums takes a dot product, but not a loop with much else to do", function()
    assert.is_true(is_changed(DOT, "unfuse-sums", {}))
    assert.is_false(is_changed((DOT:gsub("b%[i%]", "exp(b[i])")), "unfuse-sums", {}))
  end)
end)
