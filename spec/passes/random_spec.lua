-- Random modules through reflect, scalarize-phis, lower-packed and preselect.
-- HEDDLE_SEEDS=FIRST-LAST chooses the seeds, for a longer search or to look at one failure.
local Workspace = require "spec.support.workspace"
local count = require "spec.support.count"
local differential = require "spec.support.differential"
local random_module = require "spec.support.random.module"

local BATCH = 100

--- Calls `each(first, last)` for the batches of the chosen seeds, or else of 1 to `usual`.
local function for_batches(usual, each)
  local first, last = (os.getenv("HEDDLE_SEEDS") or "1-" .. usual):match("^(%d+)-(%d+)$")
  assert(first, "HEDDLE_SEEDS must look like 1-1000")
  for from = tonumber(first), tonumber(last), BATCH do
    each(from, math.min(from + BATCH - 1, tonumber(last)))
  end
end

describe("random programs", function()
  local workspace = Workspace.new()

  for_batches(20, function(first, last)
    local expected

    local function check_same(passes)
      workspace:write("in.ll", random_module(first, last))
      expected = expected or differential.output(workspace, "in.ll")
      assert.equal(last - first + 1, count(expected, "\n"))
      differential.check(workspace, differential.opt(passes, "in.ll", "out.ll"))
      local actual = differential.output(workspace, "out.ll"):gmatch("[^\n]+")
      for line in expected:gmatch("[^\n]+") do
        assert.equal(line, actual())
      end
    end

    local function add_spec(passes)
      it(("%d to %d print the same after %s"):format(first, last, passes), function()
        check_same(passes)
        local left = workspace:read("out.ll")
        if passes:find("reflect") then
          assert.is_nil(left:match("call i32 @__nvvm_reflect[^\n]*"))
        end
        if passes:find("scalarize%-phis") then
          assert.is_nil(left:match("= phi [{[][^\n]*"))
        end
      end)
    end

    for _, variants in ipairs(differential.PASSES) do
      for _, pass in ipairs(variants) do
        add_spec(pass)
      end
    end
    add_spec(differential.shuffled(first))
    add_spec(differential.shuffled(-first))
  end)
end)

describe("llvm-stress modules", function()
  local workspace = Workspace.new()

  for_batches(40, function(first, last)
    it(("%d to %d stay valid through all four passes"):format(first, last), function()
      local heddle = require "heddle"
      local stress = "for s in $(seq %d %d); do llvm-stress-22 -seed=$s -size=150 -o $s.ll; done"
      differential.check(workspace, stress:format(first, last))
      for seed = first, last do
        local module <close> = assert(heddle.module { file = workspace:path(seed .. ".ll") })
        local passes = differential.shuffled(seed)
        local ok, diagnostics = module:run(passes)
        assert(ok, ("seed %d, %s: %s"):format(seed, passes, diagnostics))
        workspace:write(seed .. ".out", (module:emit("ir")))
      end
      differential.check(workspace, "llvm-link-22 *.out -o all.bc") -- which verifies them
    end)
  end)
end)
