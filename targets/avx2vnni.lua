-- AVX2 with VNNI: Alder Lake, Zen 5 and later.
---@type heddle.Policy
return {
  extends = "avx2",
  name = "avx2vnni",
  isa = "AVX2VNNI",
  cpu = "alderlake",
  requires = { "avxvnni" },
}
