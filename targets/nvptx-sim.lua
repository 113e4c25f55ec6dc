-- The code for NVIDIA GPUs, run on the CPU by a simulation that looks for its faults.
---@type heddle.Policy
return {
  extends = "nvptx",
  name = "nvptx-sim",
  simulation = {},
}
