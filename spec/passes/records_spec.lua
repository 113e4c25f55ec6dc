-- Tables, private arrays and indexed records: results under every mask, and the code chosen.
local guarded = require "guarded"
local kernel = require "spec.support.kernel"

-- Each case is the body of a kernel, whose lanes are compared with those of the debug pipeline.
-- `k` and `j` are from 0 to 29, but wild in idle lanes. A case gives `r`, or writes to `data`.
local PRELUDE = [[
  struct Mixed { int8 a; int16 b; float c; double d; uint8 e, f, g; int64 h; };
  struct Pair { int a; float b; };
  static const uniform float EIGHT[8] = { 1, -2, 3.5, 4, 5, 6, 7, 9 };
  static const uniform double WIDE[5] = { 11, 12, 13, 14, 15 };
  static const uniform int16 GRID[3][4] = { { 1, 2, 3, 4 }, { -5, 6, 7, 8 }, { 9, 10, 11, 999 } };
  static const uniform Pair PAIRS[4] = { { 1, 2 }, { 3, 4 }, { 5, 6 }, { 7, 8 } };
  static const uniform int LONG[120] = { $LONG };
  #define AS(T) ((uniform T * uniform)data)
]]

local CASES = {
  -- stylua: ignore start
  { "a constant table", gone = true, [[
    r = EIGHT[k & 7] + 10 * EIGHT[j / 4] + WIDE[(uint32)k % 5]; ]] },
  { "two indices and fields", "r = GRID[k / 10][j & 3] + 1000 * PAIRS[j & 3].b;", gone = true },
  { "small constant integers", "r = LONG[4 * k + (j & 3)];" },
  { "a local table", "uniform int t[3] = { data[1], 5, data[9] }; r = t[k / 10];", gone = true },
  { "a small range", "r = AS(int16)[(k & 7) + 3] + 0.5d * data[j] + AS(Pair)[j & 3].a;" },
  { "a byte for an index", "r = data[(uint8)(9 * k)] + 1000 * AS(int8)[(int8)(9 * j) + 128];" },
  { "a private array", gone = true, [[
    int t[4] = { 1, 2, k, j }; t[k & 3] += 50; t[j / 10] = 7; r = t[j & 3] + 99 * t[1]; ]] },
  { "private records", gone = true, [[
    Pair t[3] = { { k, 1 }, { j, 2 }, { 3, k } }; t[j / 10].b = 9;
    r = t[k / 10].a + 99 * t[k / 10].b; ]] },
  { "a search", gone = true, [[
    int t[3] = { k, j, 15 }; int b = 0;
    for (uniform int i = 1; i < 3; i++) if (t[i] < t[b]) b = i; r = 4 * t[b] + b; ]] },
  { "neighbours", "r = AS(int)[k] - 2.0d * AS(int)[k + 1];", gone = true },
  { "texels", gone = true, [[
    int x = k + 1; r = AS(int16)[2 * (3 * j + k)] - 2 * AS(int16)[2 * (3 * j + x)]; ]] },
  { "three words", gone = true, [[
    r = AS(int)[3 * k] + 2.0d * AS(int)[3 * k + 1] - 3.0d * AS(int)[3 * k + 2]; ]] },
  { "a row", gone = true, [[
    for (uniform int i = 0; i < 7; i++) r += (i + 1.0d) * AS(int)[7 * k + i]; ]] },
  { "three bytes", gone = true, [[
    r = data[3 * k] + 256 * data[3 * k + 1] + 65536 * data[3 * k + 2]; ]] },
  { "seven halves", gone = true, [[
    for (uniform int i = 0; i < 7; i++) r += (i + 1) * AS(int16)[7 * k + i]; ]] },
  { "mixed fields", [[
    r = AS(Mixed)[k].a + 3 * AS(Mixed)[k].b + (intbits(AS(Mixed)[k].c) >> 9) + 5 *
        AS(Mixed)[k].g + (AS(Mixed)[k].h >> 40); ]] },
  { "a pointer for each lane", [[
    uniform Pair * p = k & 1 ? AS(Pair) + j : AS(Pair) + k; r = p->a + 0.5d * intbits(p->b); ]] },
  { "a run-time stride", [[
    r = AS(int)[lane * (data[0] & 3)] + 2.0d * AS(int)[lane * (data[0] & 3) + 1]; ]] },
  { "a load past a store", [[
    r = AS(int)[2 * own]; AS(int)[2 * own + 1] = k; r += AS(int)[2 * own + 1]; ]] },
  { "stored words", gone = true, [[
    for (uniform int i = 0; i < 7; i++) AS(int)[7 * k + i] = 9 * lane + i; ]] },
  { "stored bytes with a gap", [[
    data[5 * k] = lane; data[5 * k + 1] = j; data[5 * k + 2] = 3; data[5 * k + 4] = k; ]] },
  { "stored mixed fields", [[
    AS(Mixed)[k].b = j; AS(Mixed)[k].c = lane; AS(Mixed)[k].d = j; AS(Mixed)[k].e = 1;
    AS(Mixed)[k].f = j; ]] },
  { "an update", "AS(int)[2 * own] += j; AS(int)[2 * own + 1] -= k;", gone = true },
  -- stylua: ignore end
}

local function source_of(cases)
  local long = {}
  for i = 1, 120 do
    long[i] = i * 37 % 251 - 120
  end
  local parts = { (PRELUDE:gsub("%$LONG", table.concat(long, ", "))) }
  for i, case in ipairs(cases) do
    parts[#parts + 1] = ([[
      export void run$N(uniform uint8 data[], uniform double out[], uniform int on[],
                        uniform int ks[], uniform int js[]) {
        int lane = programIndex, k = ks[lane], j = js[lane], own = js[programCount + lane];
        double r = 0;
        if ($ON) { $BODY }
        out[lane] = r;
      }
    ]]):gsub("%$(%u+)", { N = i, BODY = case[2], ON = cases.unmasked and "true" or "on[lane]" })
  end
  return table.concat(parts)
end

local function check(gang, unmasked)
  local source = source_of(table.move(CASES, 1, #CASES, 1, { unmasked = unmasked }))
  local fast = gang:load(source)
  local plain = gang:load(source, { pipeline = "debug" })
  local random = kernel.random(3)
  local data = {}
  for i = 1, 1024 do
    data[i] = random(0, 255)
  end
  for i, case in ipairs(CASES) do
    it(("%s %s"):format(unmasked and "does" or "masks", case[1]), function()
      for _, mask in ipairs(gang:masks()) do
        local ks, js = {}, {}
        for lane = 0, gang.width - 1 do
          local is_on = unmasked or mask.on[lane]
          ks[lane + 1] = is_on and random(0, 29) or 0x7000000
          js[lane + 1] = is_on and random(0, 29) or -0x7000000
          js[gang.width + lane + 1] = lane * 5 % gang.width
        end
        local function run(exports)
          local bytes, out = kernel.buffer("uint8", data), kernel.buffer("double", gang.width)
          exports["run" .. i](
            bytes,
            out,
            mask.buffer,
            kernel.buffer("int", ks),
            kernel.buffer("int", js)
          )
          return { out:totable(), string.char(table.unpack(bytes:totable())) }
        end
        assert.same(run(plain), run(fast), mask.name)
      end
    end)
  end
end

-- The array holds 5 records, though the index could reach 8.
local SHORT = [[
  export uniform int run(uniform $T data[]) {
    int k = (int)data[0] + programIndex % 5, sum = 0;
    if ($ON) for (uniform int i = 0; i < $COUNT; i++) sum += data[$COUNT * (k & 7) + i];
    return reduce_max(sum);
  }]]

local function check_ends(gang)
  for _, case in ipairs {
    { "int", "i4", 1 },
    { "int", "i4", 3 },
    { "int8", "i1", 3 },
    { "int16", "i2", 11 },
  } do
    local type, format, count = table.unpack(case)
    it(("reads nothing beside records of %d %s"):format(count, type), function()
      local bytes = {}
      for i = 0, 5 * count - 1 do
        bytes[i + 1] = string.pack(format, i)
      end
      for _, on in ipairs { "true", "programIndex != 1" } do
        local program <close> =
          gang:compile((SHORT:gsub("%$(%u+)", { T = type, COUNT = count, ON = on })))
        local last = math.min(gang.width, 5) - 1
        assert(guarded.isolate(function()
          for _, at_end in ipairs { false, true } do
            local sum = guarded.run(
              program.exports.run,
              { { initial = table.concat(bytes), low = 0 } },
              at_end,
              0
            )
            assert.equal(count * count * last + count * (count - 1) // 2, sum)
          end
        end))
      end
    end)
  end
end

describe("tables and records", function()
  kernel.each_cpu_gang(function(gang)
    if gang.pipeline ~= "debug" then
      check(gang, false)
      check(gang, true)
      check_ends(gang)
    end
  end)

  for _, case in ipairs(CASES) do
    if case.gone then
      it("leave no gather or scatter in " .. case[1], function()
        local diagnostics = kernel.diagnose(source_of { case }, { target = "avx512" })
        assert.same({}, diagnostics)
      end)
    end
  end

  it("leave gathers to scalar loads on a CPU that is slow at them", function()
    local source = [[
      export void run(uniform float x[], uniform float t[], uniform int k[], uniform int n) {
        for (uniform int i = 0; i < n; i += programCount)
          x[i + programIndex] = t[ k[i + programIndex] ];
      }]]
    local function gathers(cpu)
      local text = kernel.translate(source, "assembly", { target = "avx2", cpu = cpu })
      return text:find("vgather") ~= nil
    end
    assert.same({ true, false }, { gathers("alderlake"), gathers("znver2") })
  end)

  it("keep the order of scatters whose records may overlap", function()
    local program <close> = kernel.compile [[
      export void run(uniform int data[], uniform int ks[]) {
        int k = ks[programIndex];
        data[k] = 1;
        data[k + 1] = 2;
      }]]
    local ks = {}
    for i = 1, 64 do
      ks[i] = i - 1
    end
    local data = kernel.buffer("int", 65)
    program.exports.run(data, kernel.buffer("int", ks))
    assert.same({ 1, 2, 2, 2 }, { data[1], data[2], data[3], data[4] })
  end)
end)
