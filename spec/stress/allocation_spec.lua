-- Memory that the system refuses gives an error, leaks nothing and leaves the host able to go on.
-- HEDDLE_STRESS_SAMPLES is how many allocations of each scenario to refuse; 0 is all of them.
local Workspace = require "spec.support.workspace"
local drivers = require "spec.cuda.drivers"
local path = require "pl.path"
local quote = require("pl.utils").quote_arg

local SAMPLES = os.getenv("HEDDLE_STRESS_SAMPLES") or "4"
local SCENARIOS = {
  lua = "require c_api compile diagnostics data pass builder family cache live child gpu",
  heddle = "c_api compile diagnostics pass builder family cache live child gpu simulation",
}

describe("a refused allocation", function()
  local workspace = Workspace.new()
  local scenarios = quote(path.abspath("spec/stress/scenarios.lua"))

  for _, pool in ipairs { "lua", "heddle" } do
    for name in SCENARIOS[pool]:gmatch("%S+") do
      it(("of %s's is an error in the scenario '%s'"):format(pool, name), function()
        local command = ("starved-host %s %s %s %s ."):format(scenarios, name, pool, SAMPLES)
        assert.matches(" [1-9]%d* failed\n$", workspace:succeeds(drivers.mock() .. command))
      end)
    end
  end
end)

-- AddressSanitizer cannot start under a limit on address space.
local is_sanitized = (os.getenv("HEDDLE_BUILD") or ""):find("sanitize$")

describe("a limit on address space", function()
  local workspace = Workspace.new()

  if not is_sanitized then
    it("fails a source that outgrows it, and then lets a small one compile", function()
      workspace:write(
        "script.lua",
        [[
        local heddle = require "heddle"
        local function compile(source)
          return heddle.compile { source = source, name = "a.ispc", target = "sse2" }
        end
        print(select(2, compile((";"):rep(3000000))))
        print(compile("export uniform int f() { return 7; }").exports.f())]]
      )
      assert.equal(
        "a.ispc: error: not enough memory for a compile\n7\n",
        workspace:succeeds("ulimit -v 500000 && heddle run script.lua")
      )
    end)
  end
end)
