-- The public C API, through the host beside this file.
local built = require "spec.support.built"

local function passes(case)
  return function()
    assert.equal("", built.run("core-host", { case }))
  end
end

describe("the C API", function()
  it("describes exports and calls them after their context has gone", passes("reflection"))
  it("compiles deep input on several small stacks, and calls back on each", passes("threads"))
  it("neither uses nor changes the host's floating-point mode", passes("floating-point"))
  it("works out a target's features, and refuses unknown names", passes("targets"))
  it("refuses LLVM pipelines that would print or end the process", passes("llvm-pipelines"))
  it("reports unlowered code and missing symbols at their lines", passes("unfinished-code"))
  it("leaves a module as it was after each output", passes("repeated-output"))
  it("reads, links and clones IR, and describes its functions", passes("foreign-ir"))
  it("gives IR a GPU as its target, and writes PTX", passes("ptx"))
  it("runs a pass of the host's, and refuses stale handles and re-entry", passes("custom-passes"))
end)
