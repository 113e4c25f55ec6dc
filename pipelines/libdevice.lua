-- Links what the module needs of NVIDIA's maths library, and answers that code's queries. If the
-- library is not found, each call that needs it is an error when PTX is made.
local libdevice = require "heddle.libdevice"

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
  local library = needs_library(p) and (p.policy.libdevice or libdevice.find())
  if library then
    p:link_needed("link-libdevice", library)
    p:run("reflect")
  else
    p:skip("link-libdevice")
  end
end
