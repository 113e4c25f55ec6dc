-- Fields of a record that only a branch uses.
local guarded = require "guarded"
local kernel = require "spec.support.kernel"

-- The last field is used only in a branch that is taken for the others. `$EARLY` reads it before
-- that, or else the array ends without it.
local BRANCH = [[
  export uniform int run(uniform int data[], uniform int wanted[]) {
    uniform int * p = data + 3 * $INDEX;
    int a = p[0], b = p[1], c = $EARLY, r = a + b;
    if (wanted[0] > 0) { $STORE; for (uniform int k = 0; k < wanted[0]; k++) r = 2 * r + $LATE; }
    return reduce_add(r);
  }]]
local INDICES = { "programIndex", "(programIndex ^ (wanted[0] >> 8))" }

local function branch_source(index, is_early, store)
  local parts = {
    INDEX = index,
    EARLY = is_early and "p[2]" or "0",
    LATE = is_early and "c" or "p[2]",
    STORE = store or "",
  }
  return (BRANCH:gsub("%$(%u+)", parts))
end

local function check_branch(gang, index)
  local function run(source, count, wanted)
    local program <close> = gang:compile(source)
    local ones = string.pack("i4", 1):rep(count)
    local arrays = {
      { initial = ones, low = 0, gaps = ("\0"):rep(#ones) },
      { initial = string.pack("i4", wanted), low = 0 },
    }
    return guarded.run(program.exports.run, arrays, true, 0)
  end
  it("reads a field of a branch early only if the source does, at " .. index, function()
    local lanes = gang.width
    assert(guarded.isolate(function()
      assert.equal(5 * lanes, (run(branch_source(index, true), 3 * lanes, 1)))
      assert.equal(2 * lanes, (run(branch_source(index, false), 3 * lanes - 1, 0)))
      assert.equal(5 * lanes, (run(branch_source(index, true, "p[2] = 7"), 3 * lanes, 1)))
      assert.equal(11 * lanes, (run(branch_source(index, false, "p[2] = 7"), 3 * lanes, 1)))
    end))
  end)
end

describe("a record", function()
  for _, index in ipairs(INDICES) do
    kernel.each_cpu_gang(function(gang)
      if gang.pipeline ~= "debug" then
        check_branch(gang, index)
      end
    end)

    it("needs no gather for a field of a branch, at " .. index, function()
      assert.same({}, (kernel.diagnose(branch_source(index, true), { target = "avx2" })))
    end)
  end
end)
