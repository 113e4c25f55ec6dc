-- The fill-registers pass.
local kernel = require "spec.support.kernel"

local SOURCE = [[
  export void mix(uniform uint8 a[], uniform int from, uniform int to, uniform int n) {
    foreach (i = 0 ... n) a[to + i] = ((int)a[from + i] * 77 + (int)a[to + i] * 178) / 255;
  }
  export uniform int distance(uniform uint8 a[], uniform int from, uniform int to, uniform int n) {
    int sum = programIndex;
    foreach (i = 0 ... n) sum += (uint8)((a[from + i] ^ a[to + i]) + (uint8)3);
    return reduce_add(sum);
  }
  export void invert(uniform uint8 a[], uniform int from, uniform int to, uniform int n) {
    foreach (i = 0 ... n) a[to + i] = ~a[from + i];
  }]]

describe("fill-registers", function()
  kernel.each_cpu_gang(function(gang)
    if gang.pipeline ~= "release" then
      return
    end
    local filled, plain = gang:load(SOURCE), gang:load(SOURCE, { pipeline = "debug" })
    local width, random, values = gang.width, kernel.random(7), {}
    for i = 1, 24 * width do
      values[i] = random(0, 255)
    end
    for _, name in ipairs { "mix", "distance", "invert" } do
      it(name .. " keeps its results at any length and overlap", function()
        for _, n in ipairs { 0, 1, width, 2 * width, 3 * width, 4 * width + 1, 9 * width + 3 } do
          for _, gap in ipairs {
            0,
            1,
            -1,
            width,
            -width,
            2 * width - 1,
            2 * width,
            4 * width - 1,
            10 * width,
          } do
            local a, b = kernel.buffer("uint8", values), kernel.buffer("uint8", values)
            assert.equal(
              plain[name](a, width, width + gap, n) or 0,
              filled[name](b, width, width + gap, n) or 0
            )
            assert.same(a:totable(), b:totable())
          end
        end
      end)
    end
  end)

  it("fills a register with shorts, or with bytes", function()
    local ir = kernel.translate(SOURCE, "ir", { target = "avx2" })
    assert.matches("mul <16 x i16>", ir)
    assert.matches("phi <16 x i32>", ir)
    assert.matches("xor <32 x i8>", ir)
  end)
end)
