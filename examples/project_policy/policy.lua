-- The one place where a project says how its kernels are built.
-- usage: heddle KERNEL.ispc --policy=examples/project_policy/policy.lua -o KERNEL.o
local heddle = require "heddle"

-- A literal with a "d", or a stray cast, halves the speed of whatever it touches.
local no_doubles = heddle.pass {
  name = "no-doubles",
  opcode = "fpext",
  rewrite = function(run, extension)
    if extension:type():class() == "vector" and extension:type():bits() == 64 then
      return run:fail(extension, "this project does not widen varying values to double")
    end
  end,
}

---@type heddle.Policy
return {
  extends = "avx2", -- the oldest machine that the project supports
  name = "game",
  tune_cpu = "znver3",
  reflect = { QUALITY = 1 }, -- a build may still say --reflect=QUALITY=2
  passes = { ["lower-memory"] = { gather = false } }, -- separate loads are faster there
  functions = {
    -- Tools run once, so their loops should be small.
    { pattern = "^bake_", passes = { ["lower-foreach"] = { split = false } } },
  },
  pipeline = heddle.edit("release", { { after = "reflect", run = no_doubles } }),
}
