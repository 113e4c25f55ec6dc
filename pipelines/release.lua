-- Fast code, from a short list of passes: default<O2> repeats much that kernels do not need.
---@param p heddle.PipelineRun
return function(p)
  local function optimize(passes)
    p:llvm(("function(%s)"):format(passes))
  end

  p:run("reflect")
  p:llvm([[
    globaldce, function(sroa, lower-expect),
    cgscc(inline, function(sroa, early-cse, simplifycfg), function-attrs), globaldce]])

  -- Addresses are fixed before instcombine, which drops the flags that say an index cannot wrap.
  p:run("memory", { wrap_tests = false })
  p:run("blend-private")
  optimize("sroa,early-cse<memssa>,simplifycfg")

  -- From here on, most code knows that every lane is on.
  p:run("lower-foreach")
  p:llvm("ipsccp,globalopt,deadargelim")
  optimize("instsimplify,simplifycfg")
  p:run("memory")
  optimize([[
    instcombine, simplifycfg,
    loop-mssa(loop-rotate, licm, simple-loop-unswitch<nontrivial>), simplifycfg,
    loop(indvars, loop-deletion), loop-unroll<O3;no-partial;no-runtime;no-peeling>,
    early-cse]])

  -- Unrolling has made more indices constant.
  p:run("memory")
  p:run("blend-private", { indexed = not p:has("avx512f") })
  optimize("sroa,gvn,instcombine,memcpyopt,dse,adce,simplifycfg")

  p:run("memory-warnings")
  p:run("lower-memory")
  p:run("lower-gang")
  optimize("early-cse,loop-mssa(licm),simplifycfg")
  if not p:has("avx512f") then
    p:run("widen-masks")
  end
end
