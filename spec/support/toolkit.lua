-- Where the CUDA toolkit is, if it is installed.
local folder = os.getenv "CUDA_HOME" or os.getenv "CUDA_PATH" or "/usr/local/cuda"

return {
  folder = folder,
  ptxas = folder .. "/bin/ptxas",
  libdevice = folder .. "/nvvm/libdevice/libdevice.10.bc",
}
