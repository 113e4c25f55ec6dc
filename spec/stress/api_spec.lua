-- Runs api_walk.lua, on the mock GPU. HEDDLE_STRESS_SEEDS=FIRST-LAST runs other seeds.
local Workspace = require "spec.support.workspace"
local drivers = require "spec.cuda.drivers"
local path = require "pl.path"
local quote = require("pl.utils").quote_arg

local FIRST, LAST = (os.getenv("HEDDLE_STRESS_SEEDS") or "1-4"):match("(%d+)-(%d+)")

describe("random calls of the Lua API", function()
  local workspace = Workspace.new()

  it("never crash, leak or spoil a later compile", function()
    local script = quote(path.abspath("spec/stress/api_walk.lua"))
    local result =
      workspace:run(drivers.mock() .. ("heddle run %s %s %s ."):format(script, FIRST, LAST))
    assert.same({ 0, "" }, { result.status, result.errors }, result.output:match(".*(seed %d+)"))

    -- The walk is worth something only if it gets past the checks.
    local _, accepted = result.output:gsub("%a%.%a", "")
    assert.is_true(accepted >= 35, result.output)
  end)
end)
