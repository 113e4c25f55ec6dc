-- AVX-512 with FP16, as on Sapphire Rapids. Only a call of an intrinsic uses its AMX.
---@type heddle.Policy
return {
  extends = "avx512icl",
  name = "avx512spr",
  isa = "AVX512SPR",
  cpu = "sapphirerapids",
  requires = { "avx512fp16" },
}
