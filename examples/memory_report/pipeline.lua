-- The release pipeline, with a count of the memory operations that its analysis leaves.
-- usage: heddle KERNEL.ispc --pipeline=examples/memory_report/pipeline.lua -o KERNEL.o
local heddle = require "heddle"

return heddle.edit("release", { { before = "lower-memory", run = "count_memory.lua" } })
