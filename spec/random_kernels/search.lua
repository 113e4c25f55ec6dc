-- A long search, with its progress: heddle run spec/random_kernels/search.lua FIRST-LAST
-- With one seed instead of a range, it prints that program, reduced if it fails.
package.path = "./?.lua;" .. package.path
package.cpath = (os.getenv("HEDDLE_BUILD") or "build") .. "/lib/?.so;" .. package.cpath
local check = require "spec.random_kernels.check"

local seeds = ... or "1-1000"
io.stdout:setvbuf("line")
if tonumber(seeds) then
  local source, cause = check.reduce(tonumber(seeds))
  print(("%s// %s"):format(source, cause))
  return
end

local programs, runs, failed, child_seconds = 0, 0, 0, 0
local function report()
  local rate = programs / (child_seconds + os.clock())
  print(
    ("%d programs, %d runs, %d failed, %.1f programs a CPU second"):format(
      programs,
      runs,
      failed,
      rate
    )
  )
end

check.each_batch(seeds, function(from, to)
  local failures, seconds, run_count = check.batch(from, to)
  for _, failure in ipairs(failures) do
    print(("seed %d FAILED: %s"):format(failure.seed, failure.cause))
  end
  programs, runs = programs + to - from + 1, runs + run_count
  failed, child_seconds = failed + #failures, child_seconds + seconds
  if to % 200 == 0 then
    report()
  end
end)
report()
os.exit(failed == 0)
