-- AVX without FMA: Sandy Bridge, Bulldozer and later.
---@type heddle.Policy
return {
  extends = "sse4",
  name = "avx",
  isa = "AVX",
  cpu = "sandybridge",
  frame_pointer = true,
  requires = { "avx" },
  width = 8,
}
