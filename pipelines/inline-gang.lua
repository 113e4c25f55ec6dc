-- The first steps on gang IR, for every target: inline, and put variables in registers.
---@param p heddle.PipelineRun
return function(p)
  p:stage(
    "inline",
    [[
    globaldce, function(sroa, lower-expect),
    cgscc(inline, function(sroa, early-cse, simplifycfg), function-attrs), globaldce]],
    "always-inline, globaldce"
  )
  if p:run("inline-masked") then
    p:stage("inline-marked", "always-inline, function(sroa, early-cse, simplifycfg)")
  else
    p:skip("inline-marked")
  end
  p:run("memory", { wrap_tests = false, runs = false, clamped = 0 })
  p:run("blend-private")
  p:stage("promote", "function(sroa, early-cse<memssa>, simplifycfg)")
end
