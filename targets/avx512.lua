-- AVX-512 as on Skylake servers, Zen 4 and later.
---@type heddle.Policy
return {
  name = "avx512",
  isa = "AVX512SKX",
  cpu = "x86-64-v4",
  requires = { "avx512f", "avx512vl", "avx512bw", "avx512dq" },
  width = 16,
  frame_pointer = true,
  pipeline = "release",
  reflect = { __HEDDLE_FMA = 1, __HEDDLE_LDEXP = 1, __HEDDLE_DOUBLE_ESTIMATES = 1 },
}
