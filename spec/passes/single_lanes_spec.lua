-- The single-lanes pass.
local kernel = require "spec.support.kernel"
local masked = require "spec.support.masked"

--- A reference that calls `act(x, c)` for that lane alone, and gives its result.
local function only(lane_of, act)
  return function(x, c)
    return c.lane == lane_of(c) and act(x, c) or nil
  end
end

local function lane_u(c)
  return c.u
end

masked.describe("an access by one lane", {
  declare = "struct Cell { int key; int16 halves[2]; int sum; };",
  {
    "adds each lane's share to elements that collide",
    "foreach_active (lane) m[x & 3] += x + lane;",
    function(x, c)
      c.m[x & 3] = c.m[x & 3] + x + c.lane
    end,
  },
  {
    "keeps the order of operands, and sees what earlier lanes stored",
    "foreach_active (lane) { r = m[x & 1]; m[x & 1] -= x; m[2 + (x & 1)] = x - m[2]; }",
    function(x, c)
      local seen = c.m[x & 1]
      c.m[x & 1] = seen - x
      c.m[2 + (x & 1)] = x - c.m[2]
      return seen
    end,
  },
  {
    "is not made under a further condition that fails",
    "foreach_active (lane) if (x > 9) r = m[x > 9 ? x : 1 << 28]++;",
    function(x, c)
      if x > 9 then
        c.m[x] = c.m[x] + 1
        return c.m[x] - 1
      end
    end,
  },
  {
    "reaches a field through a narrow unsigned index",
    [[uniform Cell *uniform cells = (uniform Cell *uniform)m;
      foreach_active (lane) { uint8 k = x & 7; cells[k].sum += x; r = cells[k].halves[0]; }]],
    function(x, c)
      local cell = 3 * (x & 7)
      c.m[cell + 2] = c.m[cell + 2] + x
      return c.m[cell + 1]
    end,
  },
  {
    "takes the lane's own element of a row",
    "foreach_active (lane) { r = m[programIndex + u]; m[programIndex + u + 1] = r + x; }",
    function(x, c)
      local seen = c.m[c.lane + c.u]
      c.m[c.lane + c.u + 1] = seen + x
      return seen
    end,
  },
  {
    "follows a varying pointer",
    "uniform int *p = x < 10 ? m + 1 : m + x; foreach_active (lane) *p += 2;",
    function(x, c)
      local at = x < 10 and 1 or x
      c.m[at] = c.m[at] + 2
    end,
  },
  {
    "is made for the lane that a condition names",
    "if (u == programIndex) { r = m[x]; m[x + 1] = -x; }",
    only(lane_u, function(x, c)
      c.m[x + 1] = -x
      return c.m[x]
    end),
  },
  {
    "is not made if that is no lane",
    [[if (programIndex == u - 4) r = m[x]++;
      if (programIndex == programCount + u - 3) r = m[programIndex]++;
      if (programIndex == 256 + u) r = m[x]++;]],
  },
  {
    "counts no lane as on if that is no lane",
    "r = 0; unmasked { r += popcnt(programIndex == u - 4) + popcnt(programIndex == 64 + u); }",
    function()
      return 0
    end,
  },
})

describe("single-lanes", function()
  local function accesses(body, passes)
    local source = ([[
      export void f(uniform float sums[], uniform int keys[], uniform float values[]) {
        int key = keys[programIndex];
        float value = values[programIndex];
        %s
      }]]):format(body)
    local ir = kernel.translate(source, "ir", { target = "avx512", policy = { passes = passes } })
    return select(2, ir:gsub("call [^@]*@llvm.masked.[gs][ac]", "")) -- gathers and scatters
  end

  for name, body in pairs {
    ["a foreach_active"] = "foreach_active (lane) sums[key] += value;",
    ["a branch in one"] = "foreach_active (lane) if (sums[key] < value) sums[key] = value;",
    ["a named lane"] = "if (value > 0) if (programIndex == keys[99]) sums[key] = value;",
  } do
    it("leaves no gather or scatter in " .. name, function()
      assert.equal(0, accesses(body, {}))
      assert.is_true(accesses(body, { ["single-lanes"] = false }) > 0)
    end)
  end
end)
