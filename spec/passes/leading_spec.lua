-- Accesses whose constant mask is the first few lanes of the gang.
local kernel = require "spec.support.kernel"
local masked = require "spec.support.masked"

local UNTOUCHED = 99

describe("a foreach over a few elements", function()
  local COUNTS = { 1, 2, 3, 4, 5, 6, 7, 12, 19 }
  local TEMPLATE = [[
    export void f_$T_$N(uniform $T from[], uniform $T to[], uniform int rows) {
      for (uniform int row = 0; row < rows; row++) {
        uniform $T local[$N + 1];
        local[$N] = 7;
        foreach (i = 0 ... $N) local[i] = from[row * $N + i] + i;
        foreach (i = 0 ... $N) to[row * ($N + 1) + i] = local[i] + local[$N] + local[0];
      }
    }]]
  local TYPES, ROWS = { "int8", "float", "double" }, 3
  local parts = {}
  for _, type in ipairs(TYPES) do
    for _, count in ipairs(COUNTS) do
      parts[#parts + 1] = TEMPLATE:gsub("%$(%u)", { T = type, N = count })
    end
  end

  kernel.each_cpu_gang(function(gang)
    it("touches those and no others", function()
      local program <close> = gang:compile(table.concat(parts, "\n"))
      for _, type in ipairs(TYPES) do
        for _, count in ipairs(COUNTS) do
          local from, to, wanted = {}, {}, {}
          for k = 0, ROWS * (count + 1) - 1 do
            local row, i = k // (count + 1), k % (count + 1)
            from[k + 1], to[k + 1] = k, UNTOUCHED
            wanted[k + 1] = i < count and 2 * (row * count + i) + 7 or UNTOUCHED
          end
          local output, name = kernel.buffer(type, to), ("f_%s_%d"):format(type, count)
          program.exports[name](kernel.buffer(type, from), output, ROWS)
          masked.assert_elements(wanted, output, name)
        end
      end
    end)
  end)

  it("has no masked access, and keeps its local in registers", function()
    local source = TEMPLATE:gsub("%$(%u)", { T = "float", N = 4 })
    local ir = kernel.translate(source, "ir", { target = "avx2" })
    assert.not_matches("call [^@]*@llvm.masked", ir)
    assert.not_matches("alloca", ir, 1, true)
  end)
end)

describe("an access by the first three lanes", function()
  kernel.each_cpu_gang(function(gang)
    it("leaves the other lanes and elements as they were", function()
      local program <close> = gang:compile [[
        export void f(uniform int a[], uniform int seen[]) {
          int r = seen[programIndex];
          if (programIndex < 3) { r = a[programIndex]; a[programIndex] = -r; }
          seen[programIndex] = r;
        }]]
      local function lanes(first_three, rest)
        return gang:lanes(function(lane)
          return (lane + 1) * (lane < 3 and first_three or rest)
        end)
      end
      local a, seen = kernel.buffer("int", lanes(1, 1)), kernel.buffer("int", lanes(7, 7))
      program.exports.f(a, seen)
      masked.assert_elements(lanes(-1, 1), a, "a")
      masked.assert_elements(lanes(1, 7), seen, "seen")
    end)
  end)
end)
