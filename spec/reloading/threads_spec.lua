-- Hot reload and threads, through the C host beside this file.
local Workspace = require "spec.support.workspace"
local path = require "pl.path"

describe("a live program in C", function()
  local workspace = Workspace.new()
  local rounds = os.getenv("HEDDLE_ROUNDS") or ""

  local function passes(case)
    return function()
      -- A build under a sanitizer has no second host.
      local has_second = path.exists(workspace.build .. "/bin/live-host-tsan")
      for _, host in ipairs { "live-host", has_second and "live-host-tsan" or nil } do
        workspace:succeeds(
          "TSAN_OPTIONS=atexit_sleep_ms=0 " .. table.concat({ host, case, rounds }, " ")
        )
      end
    end
  end

  it("frees old code when its last holder lets go, and not before", passes("holders"))
  it("answers during a compile, runs the last request, and takes no signals", passes("busy"))
  it("watches the files of the host's callback", passes("callback"))
  it("frees no program that a thread is about to acquire", passes("swaps"))
  it("lets eight threads compile, call and swap", passes("threads"))
end)
