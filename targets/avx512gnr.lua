-- AVX-512 as on Granite Rapids.
---@type heddle.Policy
return {
  extends = "avx512spr",
  name = "avx512gnr",
  isa = "AVX512GNR",
  cpu = "graniterapids",
  requires = { "avx512fp16", "prefetchi" },
}
