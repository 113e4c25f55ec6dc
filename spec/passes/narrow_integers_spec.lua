-- The narrow-integers pass.
local kernel = require "spec.support.kernel"

local LEAVES = { "a", "b", "a", "b", "c", "s", "u", "(k & 63)", "k" }
local CONSTANTS = { 1, 3, 7, 77, 128, 255, 256, 257, 1000, 32767, 32768, 65535, -5, -32768 }
-- X and Y are expressions, C is a constant, P a positive one and S a shift.
-- stylua: ignore
local FORMS = {
  "X + Y", "X - Y", "X * Y", "X * C", "X + C", "C - X", "X & C", "X | Y", "X ^ Y",
  "X >> S", "X << S",
  "(int)((uint32)X >> S)", "X / P", "X % P", "(int)((uint32)X / P)", "min(X, Y)", "max(X, C)",
  "abs(X)", "max(X - Y, 0)", "clamp(X, 0, 255)", "X < Y ? X : C", "(uint32)X < (uint32)Y ? C : Y",
  "(int)(X == Y)", "(int)(int16)X", "(int)(uint8)X", "(int)(float)(uint32)(X & 0xffff)",
}

local function expression(random, depth)
  local function pick(list)
    return list[random(1, #list)]
  end
  if depth == 0 then
    return pick(LEAVES)
  end
  local parts = {
    X = expression(random, depth - 1),
    Y = expression(random, random(0, depth - 1)),
    C = "(" .. pick(CONSTANTS) .. ")",
    P = math.abs(pick(CONSTANTS)),
    S = random(0, 17),
  }
  return "(" .. pick(FORMS):gsub("%u", parts) .. ")"
end

local COUNT, EXPRESSIONS = 203, 24

local function random_kernel(random)
  local lines = {}
  for i = 0, EXPRESSIONS - 1 do
    local type = ({ "uint8", "int16", "int" })[i % 3 + 1]
    lines[#lines + 1] = ([[
      foreach (i = 0 ... n) {
        int a = bytes[i], b = bytes[n + i], c = (int8)b, s = shorts[i], u = (uint16)s;
        ((uniform %s *uniform)(out + %d))[i] = %s;
      }]]):format(type, i * COUNT, expression(random, random(2, 4)))
  end
  return [[export void f(uniform uint8 bytes[], uniform int16 shorts[], uniform int out[],
    uniform int n, uniform int k) {]] .. table.concat(lines, "\n") .. "}"
end

local function edgy_buffer(type, count, low, high)
  local random, values = kernel.random(count), {}
  for i = 1, count do
    values[i] = ({ low, high })[random(1, 5)] or random(low, high)
  end
  return kernel.buffer(type, values)
end

describe("narrow-integers", function()
  local bytes = edgy_buffer("uint8", 2 * COUNT, 0, 255)
  local shorts = edgy_buffer("int16", COUNT, -32768, 32767)

  kernel.each_cpu_gang(function(gang)
    if gang.pipeline ~= "release" then
      return
    end
    it("gives what unoptimised code gives for random expressions", function()
      for seed = 1, 2 do
        local source, results = random_kernel(kernel.random(seed * gang.width)), {}
        for _, pipeline in ipairs { "debug", "release" } do
          local program <close> = gang:compile(
            source,
            { pipeline = pipeline, width = math.min(seed * gang.width, 64), wrap_signed_int = true }
          )
          local out = kernel.buffer("int", COUNT * EXPRESSIONS)
          program.exports.f(bytes, shorts, out, COUNT, 70001)
          results[pipeline] = out:totable()
        end
        assert.same(results.debug, results.release)
      end
    end)

    it("bounds a counter by its loop, and a float by its clamp", function()
      local program <close> = gang:compile [[
        export void f(uniform float x[], uniform uint32 out[]) {
          #pragma nounroll
          for (uniform int j = 0; j < 1024; j++)
            out[programIndex] += (j * 64 + programIndex) / 7 +
                                 (uint32)(clamp(x[0], 0.f, 1.f) * 4e9f);
        }]]
      local out = kernel.buffer("uint32", gang.width)
      program.exports.f(kernel.buffer("float", { 2 }), out)
      local expected = gang:lanes(function(lane)
        local sum = 0
        for j = 0, 1023 do
          sum = sum + (j * 64 + lane) // 7 + 4000000000
        end
        return sum % (1 << 32)
      end)
      assert.same(expected, out:totable())
    end)
  end)

  it("keeps a blend of bytes in 16 bits", function()
    local source = [[
      export void f(uniform uint8 a[], uniform uint8 b[], uniform int n) {
        foreach (i = 0 ... n) a[i] = clamp(((int)a[i] * 77 + (int)b[i] * 150) / 255 - 20, 0, 255);
      }]]
    local ir = kernel.translate(source, "ir", { target = "avx2" })
    assert.matches("mul <%d+ x i16>", ir)
    assert.not_matches("mul[%a ]*<%d+ x i32>", ir)
  end)

  it("converts a clamped float as signed", function()
    local source = [[
      export void f(uniform float x[], uniform uint32 out[], uniform int n) {
        foreach (i = 0 ... n) out[i] = clamp(x[i], 0.f, 1.f) * 255 + 0.5f;
      }]]
    assert.not_matches("fptoui", (kernel.translate(source, "ir", { target = "avx2" })))
  end)
end)
