-- AVX-512 as on Granite Rapids. AMX is not used.
---@type heddle.Policy
return {
  extends = "avx512spr",
  name = "avx512gnr",
  isa = "AVX512GNR",
  cpu = "graniterapids",
  requires = { "avx512fp16", "prefetchi" },
}
