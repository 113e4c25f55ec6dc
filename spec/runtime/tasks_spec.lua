-- The thread pool, through the C host beside this file.
local built = require "spec.support.built"

local function run(host, case)
  local pool = built.folder .. "/lib/" .. host .. "-pool.so"
  assert.equal("", built.run(host, { pool, case }, "TSAN_OPTIONS=atexit_sleep_ms=0"))
end

local function passes(case)
  return function()
    run("tasks-host", case)
    run("tasks-host-tsan", case)
  end
end

describe("the thread pool", function()
  it("runs each task of a grid once, and none of an empty grid", passes("grid"))
  it("gives aligned memory that lasts until the sync", passes("memory"))
  it("runs tasks on every CPU at once, the syncing thread included", passes("parallel"))
  it("finishes launches made by tasks", passes("nested"))
  it("keeps thread indices unique when several host threads launch", passes("hosts"))
  it("runs tasks in the launcher's floating-point mode", passes("rounding"))
  it("stops its workers when it is unloaded", passes("unload"))
  it("lets a task end the process while others run", passes("exit"))

  it("works on both sides of a fork", function()
    run("tasks-host", "fork") -- ThreadSanitizer forbids new threads in the child
  end)
end)
