-- SSE4.2: Nehalem, Bulldozer and later.
---@type heddle.Policy
return {
  name = "sse4",
  isa = "SSE4",
  cpu = "x86-64-v2",
  requires = { "sse4.2" },
  width = 4,
  pipeline = "release",
}
