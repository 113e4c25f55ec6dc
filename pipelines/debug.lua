-- Only what machine code needs, so that the code follows the source.
---@param p heddle.PipelineRun
return function(p)
  p:run("reflect")
  p:stage("inline", "always-inline,globaldce", "always-inline,globaldce")
  p:run("lower-foreach", { split = false })
  if p:has("nvptx") then
    if p:has_gang_code() then
      p:run("spread", { grid = false })
      p:run("gang-to-warp")
    end
    p:include("libdevice")
  else
    p:run("lower-gang")
    p:run("lower-half")
    p:run("lower-memory", { unroll_budget = 0 })
  end
end
