-- AVX-512 as on Ice Lake, Zen 4 and later.
---@type heddle.Policy
return {
  extends = "avx512",
  name = "avx512icl",
  isa = "AVX512ICL",
  cpu = "icelake-server",
  requires = { "avx512vl", "avx512dq", "avx512vbmi2", "avx512vnni" },
}
