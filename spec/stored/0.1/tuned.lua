-- Written by heddle tune for every_choice.lua.
-- It is put together from the stock space, and names each setting that the tuner can write.
return {
  codegen_level = 3,
  large_module = 1000000,
  passes = {
    ["dead-blends"] = false,
    ["drop-guards"] = {
      budget = 64,
    },
    ["fill-registers"] = false,
    ["gang-to-warp"] = {
      block_size = 256,
      diverge = false,
      registers = 64,
      shared_bytes = 0,
    },
    ["inline-masked"] = {
      budget = 20000,
    },
    interleave = {
      always = true,
      most = 2,
    },
    jam = {
      always = true,
      most = 2,
    },
    ["lower-foreach"] = {
      split = false,
    },
    ["lower-memory"] = {
      gather = false,
      scatter = false,
      unroll_indexed = true,
      unroll_strided = false,
    },
    ["narrow-integers"] = false,
    ["read-ahead"] = false,
    records = false,
    ["scalar-indices"] = false,
    ["select-private"] = false,
    ["small-quotients"] = false,
    strided = false,
    tables = false,
    ["unroll-private"] = {
      budget = 8000,
    },
    ["unroll-rows"] = false,
    updates = false,
    ["version-aligned"] = false,
    ["version-full"] = false,
    ["version-indices"] = false,
    ["version-strides"] = false,
  },
  unroll = false,
  vector_bits = 256,
  width = 32,
}
