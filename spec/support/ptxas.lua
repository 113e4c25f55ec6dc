-- NVIDIA's assembler, where the CUDA toolkit is installed.
local path = require "pl.path"
local toolkit = require "spec.support.toolkit"
local utils = require "pl.utils"

local ptxas = { is_installed = path.isfile(toolkit.ptxas) }

--- Raises unless the PTX assembles for both the oldest GPU and an H100, without a word.
function ptxas.check(ptx)
  local file = os.tmpname()
  assert(utils.writefile(file, ptx, true))
  local processes, said = {}, ""
  for i, gpu in ipairs { "sm_75", "sm_90" } do
    local command =
      utils.quote_arg { toolkit.ptxas, "-O0", "-arch=" .. gpu, file, "-o", "/dev/null" }
    processes[i] = assert(io.popen(command .. " 2>&1 || echo it failed for " .. gpu))
  end
  for _, process in ipairs(processes) do
    said = said .. process:read("a")
    process:close()
  end
  os.remove(file)
  if said ~= "" then
    error("ptxas: " .. said, 0)
  end
end

return ptxas
