-- AVX-512 F and CD alone, as on Knights Landing.
---@type heddle.Policy
return {
  extends = "avx2",
  name = "avx512knl",
  isa = "AVX512KNL",
  cpu = "knl",
  requires = { "avx512f" },
  width = 16,
}
