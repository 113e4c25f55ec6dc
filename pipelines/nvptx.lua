-- Fast code for a GPU: the gang becomes a warp, and what remains is scalar code.
local UNROLL_WHOLE = "loop-unroll<O3;no-partial;no-runtime;no-peeling>"
-- As in the release pipeline: past these, the passes take far more than linear time.
local MOST_BLOCKS_FOR_GVN, MOST_BLOCKS_FOR_LOOP_PASSES = 1500, 3000
local MOST_LOOPS_FOR_REMAINDERS = 128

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
  local is_huge = p:most_blocks() > MOST_BLOCKS_FOR_LOOP_PASSES
  p:run("keep-rolled", { open = false })
  p:stage("loops", {
    "sroa, early-cse<memssa>, instcombine, simplifycfg",
    not is_huge and "loop-mssa(loop-rotate, licm, simple-loop-unswitch<nontrivial>), simplifycfg",
    not is_huge and "loop(indvars, loop-deletion, loop-unroll-full)",
    UNROLL_WHOLE,
    "sroa, early-cse, instcombine, simplifycfg",
  })
  -- Local memory is slow, so small arrays are worth much code.
  p:run("unroll-private")
  p:stage("unroll", { UNROLL_WHOLE, "early-cse, instcombine, simplifycfg" })
  p:run("select-private")
  p:stage("clean-up", {
    "sroa",
    p:most_blocks() > MOST_BLOCKS_FOR_GVN and "early-cse<memssa>" or "gvn",
    "memcpyopt, dse, instcombine, adce, simplifycfg",
  })
  p:run("reuse-selects")
  p:run("keep-rolled", { open = false, loops = MOST_LOOPS_FOR_REMAINDERS })
  p:stage("finish", {
    not is_huge and "loop-mssa(licm)",
    "infer-alignment, loop-unroll<O3;no-peeling>, instcombine, simplifycfg",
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
