-- NVIDIA GPUs. The driver compiles PTX for the oldest of them on all the later ones.
---@type heddle.Policy
return {
  name = "nvptx",
  cpu = "sm_75",
  requires = { "nvptx" },
  width = 32,
  pipeline = "nvptx",
  reflect = {
    -- What libdevice asks. __CUDA_ARCH follows the CPU: 750 for sm_75.
    __CUDA_FTZ = 0,
    __CUDA_PREC_SQRT = 1,
    -- What the standard library asks.
    __HEDDLE_FMA = 1,
    __HEDDLE_EXP2 = 1,
    __HEDDLE_FINE_ESTIMATES = 1,
  },
  passes = {
    -- A thread forms its own address anyway, and one 32-bit index costs less than 64-bit parts.
    memory = false,
    ["unroll-private"] = { budget = 4000, bounded = 0 },
    -- An immediate holds the top half of a double. The rest go to half of the constant bank.
    preselect = {
      pool = true,
      pool_vectors = false,
      float_bits = 32,
      pool_space = 4,
      pool_bytes = 32768,
    },
  },
}
