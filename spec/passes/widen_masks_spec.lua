-- The widen-masks pass.
local heddle = require "heddle"
local kernel = require "spec.support.kernel"

local SOURCE = [[
  export unmasked void collatz(uniform int x[]) {
    int n = x[programIndex], steps = 0;
    bool was_large = false;
    while (n != 1) {
      if (steps == 20) break;
      steps++;
      was_large = was_large || n > 50;
      if ((n & 1) == 0) { n >>= 1; continue; }
      n = 3 * n + 1;
    }
    x[programIndex] = 2 * steps + (int)was_large;
  }]]

local function collatz(n)
  local steps, was_large = 0, false
  while n ~= 1 and steps < 20 do
    steps, was_large = steps + 1, was_large or n > 50
    n = n % 2 == 0 and n // 2 or 3 * n + 1
  end
  return 2 * steps + (was_large and 1 or 0)
end

describe("widen-masks", function()
  for _, target in ipairs { "sse4", "avx2" } do
    local spec = heddle.supports(target) and it or pending
    spec("keeps the meaning of masks that cross blocks on #" .. target, function()
      for _, width in ipairs { 4, 8, 16 } do
        local program <close> = kernel.compile(SOURCE, { target = target, width = width })
        local x, expected = kernel.buffer("int", width), {}
        for lane = 1, width do
          x[lane], expected[lane] = 2 * lane - 1, collatz(2 * lane - 1)
        end
        program.exports.collatz(x)
        assert.same(expected, x:totable())
      end
    end)

    it("leaves nothing to pack or shift on #" .. target, function()
      local assembly = kernel.translate(SOURCE, "assembly", { target = target })
      assert.not_matches("pack", assembly)
      assert.not_matches("pslld%s+$31", assembly)
    end)
  end
end)
