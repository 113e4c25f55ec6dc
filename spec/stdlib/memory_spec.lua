-- memcpy, memmove, memset and assume.
local kernel = require "spec.support.kernel"

local ROW = 8

local SOURCE = [[
  export void whole_SIZE(uniform int8 a[], uniform int n) {
    memcpySIZE(a + 12, a, n);
    memmoveSIZE(a + 1, a, n);
    memsetSIZE(a + 8, 77, n - 2);
    memsetSIZE(a, 55, n - n);
  }
  export void lanes_SIZE(uniform int8 a[], uniform int on[]) {
    uniform int8 *row = a + programIndex * 8;
    int n = programIndex % 3;
    if (on[programIndex]) {
      memcpySIZE(row + 6, row, n);
      memmoveSIZE(row + 1, row, n);
      memsetSIZE(row + 3, (int8)programIndex, n);
    }
  }]]

local function bytes(count)
  local values = {}
  for i = 1, count do
    values[i] = i % 100
  end
  return values
end

describe("blocks of memory", function()
  kernel.each_gang(function(gang)
    local exports = gang:load(SOURCE:gsub("SIZE", "") .. SOURCE:gsub("SIZE", "64") .. [[
      export void through_local(uniform int a[], uniform int on[]) {
        uniform int kept[4];
        memset(kept, 0, sizeof(kept));
        if (on[programIndex])
          memcpy(kept, a, 3 * sizeof(uniform int));
        memcpy(a + 4, kept, sizeof(kept));
      }]])

    for _, size in ipairs { "", "64" } do
      it("copies, moves and sets with mem*" .. size, function()
        local a = kernel.buffer("int8", bytes(17))
        exports["whole_" .. size](a, 4)
        assert.same({ 1, 1, 2, 3, 4, 6, 7, 8, 77, 77, 11, 12, 1, 2, 3, 4, 17 }, a:totable())
      end)

      it("gives each running lane its own block with mem*" .. size, function()
        for _, mask in ipairs(gang:masks()) do
          local expected = bytes(ROW * gang.width)
          local a = kernel.buffer("int8", expected)
          for lane = 0, gang.width - 1 do
            local first, n = lane * ROW + 1, mask.on[lane] and lane % 3 or 0
            table.move(expected, first, first + n - 1, first + 6)
            table.move(expected, first, first + n - 1, first + 1)
            table.move({ lane, lane }, 1, n, first + 3, expected)
          end
          exports["lanes_" .. size](a, mask.buffer)
          assert.same(expected, a:totable(), mask.name)
        end
      end)
    end

    it("copies a uniform block only if a lane is running", function()
      for _, mask in ipairs(gang:masks()) do
        local a, runs = kernel.buffer("int", bytes(8)), false
        for _, is_on in pairs(mask.on) do
          runs = runs or is_on
        end
        exports.through_local(a, mask.buffer)
        assert.same(runs and { 1, 2, 3, 4, 1, 2, 3, 0 } or { 1, 2, 3, 4, 0, 0, 0, 0 }, a:totable())
      end
    end)
  end)
end)

describe("assume", function()
  it("lets the optimizer drop a test", function()
    local ir = kernel.translate(
      [[export uniform int f(uniform int a, uniform int b) {
          assume(a < b);
          return a < b ? 1234 : 5678;
        }]],
      "ir"
    )
    assert.matches("ret i32 1234", ir)
    assert.not_matches("5678", ir)
  end)

  kernel.each_gang(function(gang)
    local exports = gang:load [[
      export uniform int f(uniform int a, uniform int on[]) {
        if (on[programIndex])
          assume(a == 1);
        return a;
      }]]
    it("promises nothing where no lane runs", function()
      assert.equal(7, exports.f(7, kernel.buffer("int", gang.width)))
    end)
  end)
end)
