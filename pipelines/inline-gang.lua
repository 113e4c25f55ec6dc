-- The first steps on gang IR, for every target: inline, and put variables in registers.
---@param p heddle.PipelineRun
return function(p)
  p:run("promote-brief")
  p:stage(
    "inline",
    [[
    globaldce, function(sroa, lower-expect),
    cgscc(inline, function(sroa, early-cse, simplifycfg), function-attrs), globaldce]],
    "always-inline, globaldce"
  )
  -- On a CPU, the release pipeline makes the deferred calls once it knows which are rare.
  local defer = p:is_large() and not p:has("nvptx")
  p:stage(
    "inline-marked",
    p:run("inline-masked", { defer = defer })
      and "always-inline, function(sroa, early-cse, simplifycfg)"
  )
  p:run("memory", { wrap_tests = false, runs = false, clamped = 0, rows = false })
  p:run("blend-private")
  p:stage("promote", "function(sroa, early-cse<memssa>, simplifycfg)")
end
