-- Fast code for a GPU: the gang becomes a warp, and what remains is scalar code.
local UNROLL_WHOLE = "loop-unroll<O3;no-partial;no-runtime;no-peeling>"

---@param p heddle.PipelineRun
local function compile_kernels(p)
  p:run("inline-spread")
  p:include("inline-gang")
  p:run("bake-tables")
  p:stage("simplify", { "instsimplify, simplifycfg, loop-simplify" })
  p:run("spread")
  -- Tasks are now called, so their arguments need not pass through memory.
  p:stage("inline-tasks", "always-inline, function(sroa, instsimplify, simplifycfg)")
  p:run("gang-to-warp")
  p:include("libdevice")

  p:stage(
    "propagate",
    "ipsccp, globalopt, deadargelim, cgscc(inline, function-attrs), globaldce",
    "always-inline, globaldce"
  )
  p:stage("loops", {
    "sroa, early-cse<memssa>, instcombine, simplifycfg",
    "loop-mssa(loop-rotate, licm, simple-loop-unswitch<nontrivial>), simplifycfg",
    "loop(indvars, loop-deletion, loop-unroll-full)",
    UNROLL_WHOLE,
    "sroa, early-cse, instcombine, simplifycfg",
  })
  -- Local memory is slow, so small arrays are worth much code.
  p:run("unroll-private")
  p:stage("unroll", { UNROLL_WHOLE, "early-cse, instcombine, simplifycfg" })
  p:run("select-private")
  p:stage("clean-up", { "sroa, gvn, memcpyopt, dse, instcombine, adce, simplifycfg" })
  p:run("reuse-selects")
  p:stage("finish", {
    "loop-mssa(licm), infer-alignment, loop-unroll<O3;no-peeling>, instcombine, simplifycfg",
  })
  p:run("version-aligned")
end

---@param p heddle.PipelineRun
return function(p)
  -- Queries are answered first, so that only the chosen side is optimized.
  p:run("reflect")
  if p:has_gang_code() then
    compile_kernels(p)
  else
    p:include("libdevice")
    p:stage("optimize", "default<O3>", "always-inline,globaldce")
  end
  -- Only the pool pays: the back end folds the rest, and ptxas does its own hoisting.
  p:run("preselect", { expressions = false, globals = false, split = false, hoist = false })
end
