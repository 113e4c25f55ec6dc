-- Finds NVIDIA's maths library.
local Trace = require "heddle.trace"

local libdevice = {}

local IN_TOOLKIT = "/nvvm/libdevice/libdevice.10.bc"
local USUAL_TOOLKITS = { "/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda" }

---@return string?
local function search()
  local chosen = os.getenv "CUDA_HOME" or os.getenv "CUDA_PATH"
  for _, toolkit in ipairs(chosen and { chosen } or USUAL_TOOLKITS) do
    local file <close> = io.open(toolkit .. IN_TOOLKIT)
    if file then
      return toolkit .. IN_TOOLKIT
    end
  end
end

---@return string? path
function libdevice.find()
  return Trace.record("libdevice", "", search())
end

--- The toolkit's own library is trusted, as the compiler's own files are.
---@param path string
---@return boolean
function libdevice.is_toolkits(path)
  return path == search()
end

return libdevice
