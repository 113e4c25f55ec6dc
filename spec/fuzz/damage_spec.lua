-- Real kernels with one damaged token.
local Workspace = require "spec.support.workspace"
local path = require "pl.path"
local utils = require "pl.utils"

describe("a real kernel with one damaged token", function()
  local workspace = Workspace.new()

  it("compiles, or is refused at a place, mostly with one error", function()
    local output = workspace:succeeds(
      ("cd %s && heddle run spec/fuzz/damage.lua --count=200 bench examples"):format(
        utils.quote_arg(path.currentdir())
      )
    )
    local compiled, single, several =
      output:match "^(%d+) compiled, (%d+) gave one error, (%d+) gave more, 0 faults\n$"
    assert.is_true(tonumber(compiled) > 0)
    assert.is_true(tonumber(single) > 4 * tonumber(several), output)
  end)
end)
