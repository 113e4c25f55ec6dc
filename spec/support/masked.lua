-- Runs fragments of kernel code under every mask, and checks them against scalar Lua.
--
-- A case is { description, code, reference, declare = top-level code, once = function }.
-- The code sees:
--   int x             an input from 0 to 19
--   int r             its result, -1 to begin with
--   uniform int u     3
--   uniform int m[]   32 ints for each lane
-- `reference(x, c)` gives r for one running lane, or nil to leave it. `once(c)` does what the gang
-- does as a whole, and is called first, only if a lane runs. Both may change `c.m`, which counts
-- from 0. `c` also has `lane`, `width`, `u`, `running` (a list of lanes) and `x` (by lane).
local assert = require "luassert"
local busted = require "busted"
local kernel = require "spec.support.kernel"

local masked = {}

local UNIFORM_INPUT, INTS_PER_LANE = 3, 32

-- The code gets its mask in both ways: from a branch, and from its caller.
local TEMPLATE = [[
$DECLARE
static noinline int callee_$N(int x, uniform int u, uniform int m[]) {
  int r = -1;
  $CODE
  return r;
}
export void by_call_$N($PARAMETERS) {
  int r = -1;
  if (on[programIndex]) r = callee_$N(input[programIndex], u, m);
  output[programIndex] = r;
}
export void by_branch_$N($PARAMETERS) {
  int x = input[programIndex], r = -1;
  if (on[programIndex]) {
    $CODE
  }
  output[programIndex] = r;
}
]]
local PARAMETERS =
  "uniform int on[], uniform int input[], uniform int output[], uniform int u, uniform int m[]"

--- Counts the running lanes for which `test(x, lane)` holds.
function masked.count(c, test)
  local count = 0
  for _, lane in ipairs(c.running) do
    count = count + (test(c.x[lane], lane) and 1 or 0)
  end
  return count
end

local function first_memory(width)
  local memory = {}
  for i = 1, INTS_PER_LANE * width do
    memory[i] = 1000 + 7 * i
  end
  return memory
end

local function expect(gang, case, mask, input)
  local c = { width = gang.width, u = UNIFORM_INPUT, running = {} }
  local memory = first_memory(gang.width)
  c.m, c.x = table.move(memory, 1, #memory, 0, {}), table.move(input, 1, #input, 0, {})
  for lane = 0, gang.width - 1 do
    c.running[#c.running + 1] = mask.on[lane] and lane or nil
  end
  if case.once and #c.running > 0 then
    case.once(c)
  end
  local output = gang:lanes(function(lane)
    c.lane = lane
    return mask.on[lane] and case[3] and case[3](c.x[lane], c) or -1
  end)
  return output, table.move(c.m, 0, #memory - 1, 1, {})
end

--- Like assert.same for arrays, but quick, and names the first difference by its index from 0.
function masked.assert_elements(expected, buffer, what)
  local actual = buffer:totable()
  for i = 1, math.max(#expected, #actual) do
    if expected[i] ~= actual[i] then
      assert.equal(expected[i], actual[i], ("%s differs at index %d"):format(what, i - 1))
    end
  end
end

-- Lanes that differ at random, lanes that agree, and lanes that start with a zero.
local function inputs(gang)
  local random = kernel.random(7)
  -- stylua: ignore
  return {
    gang:lanes(function() return random(0, 19) end),
    gang:lanes(function() return 5 end),
    gang:lanes(function(lane) return lane * 3 % 20 end),
  }
end

local function check(gang, exports, index, case)
  for _, mask in ipairs(gang:masks()) do
    for _, input in ipairs(inputs(gang)) do
      local wanted_output, wanted_memory = expect(gang, case, mask, input)
      for _, way in ipairs { "by_branch", "by_call" } do
        local output = kernel.buffer("int", gang.width)
        local memory = kernel.buffer("int", first_memory(gang.width))
        local run = exports[way .. "_" .. index]
        run(mask.buffer, kernel.buffer("int", input), output, UNIFORM_INPUT, memory)
        local setting = ("%s, %s, x = %s:"):format(way, mask.name, table.concat(input, " "))
        masked.assert_elements(wanted_output, output, setting .. " r")
        masked.assert_elements(wanted_memory, memory, setting .. " m")
      end
    end
  end
end

--- Declares a spec for each case and gang. The cases share a source, which `cases.declare` begins.
function masked.describe(title, cases)
  local parts = { cases.declare or "" }
  for index, case in ipairs(cases) do
    local fields =
      { DECLARE = case.declare or "", CODE = case[2], N = index, PARAMETERS = PARAMETERS }
    parts[#parts + 1] = TEMPLATE:gsub("%$(%u+)", fields)
  end
  busted.describe(title, function()
    kernel.each_gang(function(gang)
      local exports = gang:load(table.concat(parts, "\n"))
      for index, case in ipairs(cases) do
        busted.it(case[1], function()
          check(gang, exports, index, case)
        end)
      end
    end)
  end)
end

return masked
