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

-- Every lane reads the middle field, and the array holds nothing before the first lane's or after
-- the last lane's. The lanes between read the others.
local INNER = [[
  export uniform int run(uniform int data[], uniform int wanted[]) {
    uniform int * p = data + $STEP * programIndex;
    int r = p[0];
    if (r > wanted[0] && programIndex > wanted[0] - 1) r += 100 * p[-1];
    if (r > wanted[0] && programIndex < programCount - wanted[0]) r += 10000 * (p[1] + p[2]);
    return reduce_add(r);
  }]]

local function check_inner(gang, step)
  it(("reads a masked field only among those of all lanes, %d apart"):format(step), function()
    local program <close> = gang:compile((INNER:gsub("%$STEP", step)))
    local function element(index)
      return index % 7
    end
    local elements, expected = {}, 0
    for index = 0, step * (gang.width - 1) do
      elements[index + 1] = string.pack("i4", element(index))
    end
    for lane = 0, gang.width - 1 do
      local at = step * lane
      local r = element(at)
      r = r + (r > 1 and lane > 0 and 100 * element(at - 1) or 0)
      local late = r > 1 and lane < gang.width - 1
      expected = expected + r + (late and 10000 * (element(at + 1) + element(at + 2)) or 0)
    end
    local arrays = {
      { initial = table.concat(elements), low = 0 },
      { initial = string.pack("i4", 1), low = 0 },
    }
    assert(guarded.isolate(function()
      for _, at_end in ipairs { false, true } do
        assert.equal(expected, (guarded.run(program.exports.run, arrays, at_end, 0)))
      end
    end))
  end)
end

describe("a record", function()
  kernel.each_cpu_gang(function(gang)
    if gang.pipeline ~= "debug" then
      check_inner(gang, 4)
      check_inner(gang, 17)
    end
  end)

  it("needs no gather for a masked field once all lanes have read another", function()
    local source = [[
      export void f(uniform int a[], uniform int b[], uniform int n) {
        foreach (i = 0 ... n) if (a[8 * i] > a[8 * i + 1]) b[i] = a[8 * i + 5];
      }]]
    assert.same({}, (kernel.diagnose(source, { target = "avx2" })))
  end)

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
