-- Plain IR for a GPU. Queries are answered first, so that only the chosen side is optimized.
---@param p heddle.PipelineRun
return function(p)
  p:run("reflect")
  p:stage("optimize", "default<O3>", "always-inline,globaldce")
  -- Only the pool pays: the back end folds the rest, and ptxas does its own hoisting.
  p:run("preselect", { expressions = false, globals = false, split = false, hoist = false })
end
