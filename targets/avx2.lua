-- AVX2 with FMA: Haswell, Zen and later.
---@type heddle.Policy
return {
  name = "avx2",
  isa = "AVX2",
  cpu = "x86-64-v3",
  requires = { "avx2" },
  width = 8,
  frame_pointer = true,
  pipeline = "release",
  reflect = { __HEDDLE_FMA = 1 },
}
