-- Columns of tiles, updates in place, indices from memory, unrolled neighbours, reading ahead and
-- small quotients.
local guarded = require "guarded"
local kernel = require "spec.support.kernel"

local SIZE = 1024

-- Each case is compared with the debug pipeline. `a` and `b` have SIZE ints and touch guard pages;
-- those of `a` are from 0 to 255. `w` and `h` are the sides of an image, and `ON` is a lane's mask.
local CASES = {
  -- stylua: ignore start
  { "transposes", [[
    foreach_tiled (y = 0 ... h, x = 0 ... w) if (ON) b[x * h + y] = a[y * w + x]; ]] },
  { "reads columns", gone = true, [[
    foreach_tiled (y = 0 ... h, x = 0 ... w) if (ON) b[y * w + x] = a[x * h + (h - 1 - y)]; ]] },
  { "rotates", [[
    foreach_tiled (y = 0 ... h, x = 0 ... w) if (ON) {
      AS(int16, b)[(w - 1 - x) * h + y] = a[y * w + x];
      AS(int8, b)[2048 + x * h + (h - 1 - y)] = a[y * w + x];
    } ]] },
  { "lets the highest lane win where columns overlap", [[
    foreach_tiled (y = 0 ... h, x = 0 ... w) if (ON)
      b[99 + x * (w % 7 - 3) + y] = a[y * w + x]; ]] },
  { "counts in a private array", gone = true, [[
    int t[256];
    for (uniform int k = 0; k < 256; k++) t[k] = k;
    foreach (i = 0 ... w * h) if (ON) t[ a[i] ] = 3 - t[ a[i] ];
    for (uniform int k = 0; k < 256; k++) b[k] = reduce_add(t[k] * (programIndex + 1)); ]] },
  { "updates interleaved bins", gone = true, [[
    foreach (i = 0 ... w * h) if (ON) b[(a[i] & 15) * programCount + programIndex] -= i; ]] },
  { "updates each lane's own bins", gone = true, [[
    foreach (i = 0 ... w * h) if (ON) {
      int k = 16 * programIndex + (a[i] & 15); b[k] = max(b[k], i);
    } ]] },
  { "counts lanes that meet once", [[
    foreach (i = 0 ... w * h) if (ON) {
      b[15 * programIndex + (a[i] & 15)]++;
      b[512 + (a[i] & 7) * (programCount / 2) + programIndex]++;
    } ]] },
  { "follows indices from memory", [[
    foreach (i = 0 ... w * h / 3) if (ON) {
      int p = a[3 * i], q = a[3 * i + 2], r = AS(int8, a)[i];
      b[i] = a[3 * p] - 2 * a[3 * p + 1] + 3 * a[3 * q + 1] - 5 * a[3 * q + 2] +
             7 * a[2 * r + 256] + a[2 * r + 257];
    } ]] },
  { "keeps an index that is overwritten", [[
    foreach (i = 0 ... min(w * h, 256)) if (ON) {
      int k = b[i] & 255;
      b[i] = k ^ 9;
      int j = b[256 + i];
      b[256 + i] = 0;
      b[512 + i] = a[2 * j] - 3 * a[2 * j + 1] + k;
    } ]] },
  { "joins neighbours that unrolling makes", gone = true, [[
    foreach (i = 0 ... w * h / 3) if (ON) {
      int x = a[i] & 7, y = a[i] >> 5;
      for (uniform int c = 0; c < 3; c++) {
        int sum = 0;
        for (uniform int v = 0; v < 2; v++) for (uniform int u = 0; u < 2; u++)
          sum = 5 * sum + a[((y + v) * w + x + u) * 3 + c];
        b[3 * i + c] = sum;
      }
    } ]] },
  { "walks rows that end with the array", ahead = true, [[
    foreach (i = 0 ... w * h) if (ON) {
      int sum = 0, first = 1023 - a[i] * (i & 3), count = min(a[i] % 11, 1024 - first);
      for (int k = 0; k < count; k++) sum = 3 * (sum & 0xffff) + a[ a[first + k] ];
      b[i] = sum;
    } ]] },
  { "searches bytes", ahead = true, [[
    foreach (i = 0 ... w * h) if (ON) {
      int j = 4095 - a[i] * (i & 7), sum = 0;
      while (AS(uint8, a)[j] < 200) {
        sum += AS(uint8, a)[j];
        if (j == 4095) break;
        j++;
      }
      b[i] = 4096 * sum + j;
    } ]] },
  { "walks a pointer", [[
    foreach (i = 0 ... w * h) if (ON) {
      const uniform int16 * p = AS(int16, a) + 2038 - a[i];
      int sum = 0;
      for (int k = a[i] % 7; k < 10; k++) sum = 2 * sum + *p++;
      b[i] = sum;
    } ]] },
  { "walks with an index that wraps, stalls or skips a load", [[
    foreach (i = 0 ... w * h) if (ON) {
      uint8 j = 250 + (a[i] & 7);
      int sum = 0, m = a[i];
      for (int k = 0; k < a[i] % 13; k++) {
        sum = 2 * sum + a[j++] + a[m];
        if (sum & 2) m++;
        if (sum & 4) sum += a[a[i] + k];
      }
      b[i] = sum;
    } ]] },
  { "reads what the last trip wrote", [[
    if (ON) for (int k = 0; k < a[programIndex] % 13; k++)
      b[16 * programIndex + k + 1] += b[16 * programIndex + k]; ]] },
  { "gathers the first and last bytes, from bases of any alignment", words = true, [[
    for (uniform int skew = 0; skew < w % 5; skew++) {
      uniform int8 * uniform p = AS(int8, a) + 2048 + skew;
      foreach (i = 0 ... w * h) if (ON) {
        int j = (a[i] & 1 ? 4095 - (a[i] >> 5) : a[i] >> 5) - 2048 - skew;
        bool on = a[i] % 5 != 0;
        if (!on) j = a[i] << 22;
        if (on) b[i] = 3 * b[i] + p[j];
      }
    } ]] },
  { "gathers bytes at unsigned indices and from records", words = true, [[
    uniform uint8 * uniform p = AS(uint8, a) + (w & 3);
    foreach (i = 0 ... w * h) if (ON) {
      uint32 j = a[i] & 8 ? 4095 - (w & 3) - (a[i] & 7) : 0x80000000u + a[i];
      int k = a[i] ^ 5;
      if (j < 4096) b[i] = p[j] + 3 * p[2 * k] + 5 * p[4 * k + 1024] + 7 * p[8 * k + 1] + p[3 * k];
    } ]] },
  { "walks a tree until each lane leaves the array", woven = true, [[
    foreach (i = 0 ... w * h) if (ON) {
      int node = i & 3;
      while (node < 1024 && a[node] != a[i]) node = 2 * node + 1 + (a[node] < a[i] ? 1 : 0);
      b[i] = node;
    } ]] },
  { "probes bytes, with wild indices in the lanes that are done", woven = true, words = true, [[
    foreach (i = 0 ... w * h) if (ON) {
      int slot = 16 * a[i];
      while (slot < 4096 && AS(uint8, a)[slot] < 200) slot += 1 + 4 * AS(uint8, a)[slot];
      b[i] = slot;
    } ]] },
  -- stylua: ignore end
}

local function source_of(cases, on)
  local parts = { "#define AS(T, p) ((uniform T * uniform)p)\n#define ON " .. on .. "\n" }
  for i, case in ipairs(cases) do
    parts[#parts + 1] = ([[
      export void run%d(uniform int a[], uniform int b[], uniform int sides[]) {
        uniform int w = sides[0], h = sides[1];
        %s
      }
    ]]):format(i, case[2])
  end
  return table.concat(parts)
end

local function random_ints(seed)
  local random, ints = kernel.random(seed), {}
  for i = 1, SIZE do
    ints[i] = string.pack("i4", random(0, 255))
  end
  return table.concat(ints)
end

local A, B = random_ints(1), random_ints(2)
local SIDES = { { 32, 32 }, { 13, 9 }, { 8, 4 }, { 10, 6 }, { 9, 5 }, { 12, 12 }, { 1, 1 } }

local function check(gang, on)
  local source = source_of(CASES, on)
  local fast, plain = gang:load(source), gang:load(source, { pipeline = "debug" })
  for i, case in ipairs(CASES) do
    it(("%s, if %s"):format(case[1], on), function()
      local tested, reference = fast["run" .. i], plain["run" .. i]
      assert(guarded.isolate(function(note)
        for _, sides in ipairs(SIDES) do
          note(table.concat(sides, " by "))
          local arrays = {
            { initial = A, low = 0 },
            { initial = B, low = 0, gaps = ("\0"):rep(#B) },
            { initial = string.pack("i4i4", table.unpack(sides)), low = 0 },
          }
          local _, wanted = guarded.run(reference, arrays, false, 0)
          for _, at_end in ipairs { false, true } do
            local _, actual = guarded.run(tested, arrays, at_end, 0)
            assert(wanted[2] == actual[2], "the results differ")
          end
        end
      end))
    end)
  end
end

-- It counts the quotients whose bits differ from those with a divisor that is not known.
local DIVISORS = { "255.0f", "1023.0f", "32767.0f", "65535.0f", "-3.0f", "0.1f", "127.5f", "1e30f" }
local function quotients_source()
  local tests = {}
  for i, divisor in ipairs(DIVISORS) do
    for _, x in ipairs { "(uint8)i", "(int16)i", "(uint16)i", "((i & 1023) - 7)", "(i * 257)" } do
      tests[#tests + 1] = ("wrong += intbits(%s / %s) != intbits(%s / d[%d]);"):format(
        x,
        divisor,
        x,
        i - 1
      )
    end
  end
  return ([[
    export uniform int run(uniform float d[]) {
      int wrong = 0;
      foreach (i = 0 ... 65537) { %s }
      return reduce_add(wrong);
    }]]):format(table.concat(tests, "\n"))
end

describe("accesses lane by lane", function()
  kernel.each_cpu_gang(function(gang)
    if gang.pipeline ~= "debug" then
      check(gang, "true")
      check(gang, "programIndex % 3 != 1")
    end
  end)

  for _, case in ipairs(CASES) do
    if case.gone then
      it("leave no gather or scatter with every lane on in code that " .. case[1], function()
        local options = { target = "avx512" }
        local text = kernel.translate(source_of({ case }, "true"), "ir", options)
        for line in text:gmatch("call[^\n]*llvm%.masked%.[gs][ac][^\n]*") do
          assert.not_matches("splat %(i1 true%)", line)
        end
      end)
    end
  end

  local function translate(case, passes)
    local options = { target = "avx512", policy = { passes = passes } }
    return (kernel.translate(source_of({ case }, "true"), "ir", options))
  end

  for _, case in ipairs(CASES) do
    if case.words then
      it("read whole words in code that " .. case[1], function()
        assert.is_true(
          translate(case, {}) ~= translate(case, { ["lower-memory"] = { byte_lanes = 0 } })
        )
      end)
    end
    if case.woven then
      it("hide the latency of gathers in code that " .. case[1], function()
        assert.is_true(translate(case, {}) ~= translate(case, { interleave = { gather = 0 } }))
      end)
    end
  end

  for _, case in ipairs(CASES) do
    if case.ahead then
      it("test for the end of a page, to read ahead, in code that " .. case[1], function()
        local text = kernel.translate(source_of({ case }, "true"), "ir", { target = "avx512" })
        assert.matches("and <16 x i64> [^\n]*4095", text)
      end)
    end
  end

  it("keep 32-bit indices in a loop that moves only their base", function()
    local source = [[
      export void run(uniform float x[], uniform int k[], uniform float y[], uniform int n) {
        int start = k[programIndex];
        for (uniform int i = 0; i < n; i++) y[i * programCount + programIndex] = x[start + 64 * i];
      }]]
    local text = kernel.translate(source, "assembly", { target = "avx2" })
    assert.matches("gatherd", text)
    assert.not_matches("gatherq", text)
  end)

  it("load indices as scalars, unless many lanes hold the addresses of long records", function()
    local function loads_scalars(target, fields)
      local source = ([[
        #define N %d
        struct R { float m[N]; };
        export void run(uniform R r[], uniform int k[], uniform float y[]) {
          R record = r[ k[2 * programIndex] ], other = r[ k[2 * programIndex + 1] ];
          float x = y[programIndex];
          for (uniform int i = 0; i < N; i++) x = x * record.m[i] + other.m[i];
          y[programIndex] = x;
        }]]):format(fields)
      return kernel.translate(source, "ir", { target = target }):find("load i32") ~= nil
    end
    assert.is_true(loads_scalars("avx512", 4))
    assert.is_true(loads_scalars("avx2", 12))
    assert.is_false(loads_scalars("avx512", 12))
  end)

  it("store the columns of a transposed tile whole", function()
    local text = kernel.translate(source_of({ CASES[1] }, "true"), "ir", { target = "avx512" })
    assert.matches("store <4 x i32>", text)
  end)
end)

describe("eight bytes under a mask that is spilt", function()
  it("are all that is written", function()
    if not require("heddle").supports("avx512") then
      return pending("needs AVX-512")
    end
    local source = [[
      struct S { int count; uint8 level; };
      struct F { float value; };
      export void run(uniform int words[], uniform float values[], uniform int n, uniform int s) {
        soa<8> S * uniform a = (soa<8> S * uniform)words;
        soa<8> S * uniform p = a + s / 8;
        soa<4> F * uniform f = (soa<4> F * uniform)values;
        for (uniform int b = 0; b < n; b += programCount) {
          int x = b + programIndex;
          if (x < n) {
            float v = f[x + 3].value - 1.0f;
            p[x].count = (int)((uint32)p[x].count + 1);
            a[x].level = (uint8)1 + (uint8)clamp(v, 0.0f, 255.0f);
          }
        }
      }]]
    local function run(pipeline)
      local program <close> =
        kernel.compile(source, { target = "avx512", width = 32, pipeline = pipeline })
      local words = kernel.buffer("int", 80)
      program.exports.run(words, kernel.buffer("float", 64), 43, 0)
      return words:totable()
    end
    assert.same(run("debug"), run("release"))
  end)
end)

describe("small quotients", function()
  kernel.each_cpu_gang(function(gang)
    if gang.pipeline ~= "debug" then
      it("have the bits of a division", function()
        local divisors = {}
        for i, divisor in ipairs(DIVISORS) do
          divisors[i] = tonumber(divisor:sub(1, -2))
        end
        local program <close> = gang:compile(quotients_source())
        assert.equal(0, program.exports.run(kernel.buffer("float", divisors)))
      end)
    end
  end)

  it("need no division, and no FMA where that is disabled", function()
    local source = [[
      export void run(uniform uint8 a[], uniform float b[]) {
        b[programIndex] = a[programIndex] / 255.0f;
      }]]
    for _, target in ipairs { "sse4", "avx2" } do
      assert.not_matches("divps", kernel.translate(source, "assembly", { target = target }))
    end
    local options = { target = "avx2", disable_fma = true }
    assert.not_matches("vfmadd", kernel.translate(source, "assembly", options))
  end)
end)
