-- SSE2: every x86-64 CPU.
---@type heddle.Policy
return {
  name = "sse2",
  isa = "SSE2",
  cpu = "x86-64",
  requires = { "sse2" },
  width = 4,
  pipeline = "release",
}
