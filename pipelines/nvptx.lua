-- Plain IR for a GPU. Queries are answered first, so that only the chosen side is optimized.
---@param p heddle.PipelineRun
return function(p)
  p:run("reflect")
  p:llvm("default<O3>")
end
