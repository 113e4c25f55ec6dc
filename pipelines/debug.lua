-- Only what machine code needs, so that the code follows the source.
---@param p heddle.PipelineRun
return function(p)
  p:run("reflect")
  p:stage("inline", "always-inline,globaldce", "always-inline,globaldce")
  p:run("lower-foreach", { split = false })
  p:run("lower-gang")
  p:run("lower-memory", { unroll_budget = 0 })
end
