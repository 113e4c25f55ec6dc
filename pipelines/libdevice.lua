-- Links what the module needs of NVIDIA's maths library, and answers that code's queries. If the
-- library is not found, each call that needs it is an error when PTX is made.
local IN_TOOLKIT = "/nvvm/libdevice/libdevice.10.bc"
local USUAL_TOOLKITS = { "/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda" }

---@return string?
local function find_library()
  local chosen = os.getenv "CUDA_HOME" or os.getenv "CUDA_PATH"
  for _, toolkit in ipairs(chosen and { chosen } or USUAL_TOOLKITS) do
    local file <close> = io.open(toolkit .. IN_TOOLKIT)
    if file then
      return toolkit .. IN_TOOLKIT
    end
  end
end

---@param p heddle.PipelineRun
---@return boolean
local function needs_library(p)
  for _, name in ipairs(p:undefined_functions()) do
    if name:find("^__nv_") then
      return true
    end
  end
  return false
end

---@param p heddle.PipelineRun
return function(p)
  p:run("libdevice-calls")
  local library = needs_library(p) and (p.policy.libdevice or find_library())
  if library then
    p:link_needed("link-libdevice", library)
    p:run("reflect")
  else
    p:skip("link-libdevice")
  end
end
