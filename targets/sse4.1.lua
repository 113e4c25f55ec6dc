-- SSE4.1, with neither SSE4.2 nor POPCNT: Penryn and later.
---@type heddle.Policy
return {
  extends = "sse4",
  name = "sse4.1",
  isa = "SSE4",
  cpu = "penryn",
  requires = { "sse4.1" },
}
