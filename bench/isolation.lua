-- What a child process adds to the compile of a small .ll: the least of 40, in milliseconds.
local heddle = require "heddle"
local now = require("heddle.processes").now
local statistics = require "bench.statistics"

local IR = "define i32 @f(i32 %x) { %r = add i32 %x, 1 ret i32 %r }"

---@param isolate boolean
---@return number
local function time(isolate)
  local function compile()
    assert(heddle.compile { ir = IR, isolate = isolate }):close()
  end
  return 1000 * statistics.least_time(40, compile, now)
end

print(("in a child, with LLVM never used by the host  %6.2f"):format(time(true)))
print(("in this process                               %6.2f"):format(time(false)))
print(("in a child                                    %6.2f"):format(time(true)))
local ballast = ("x"):rep(1 << 30)
print(("in a child, from a host that holds %d GiB      %6.2f"):format(#ballast >> 30, time(true)))
