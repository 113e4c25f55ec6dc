-- Fast code, from a short list of passes: default<O2> repeats much that kernels do not need.
local UNROLL_WHOLE = "loop-unroll<O3;no-partial;no-runtime;no-peeling>"
local UNROLL_SMALL = "loop-unroll<O2;no-partial;no-runtime;no-peeling>"
-- Its time grows with the square of a function's branches, or worse.
local MOST_BLOCKS_FOR_GVN = 1500
-- For each loop or load, loop-rotate, licm and loop-deletion walk all the blocks before it.
local MOST_BLOCKS_FOR_LOOP_PASSES = 3000

---@param p heddle.PipelineRun
return function(p)
  local unrolls = p.policy.unroll ~= false

  p:run("reflect")
  if p:is_large() then
    p:run("drop-locations")
  else
    p:skip("drop-locations")
  end
  p:run("limit-inlining")
  p:include("inline-gang")
  p:stage("fold-uniform", p:run("uniformity") and { "instsimplify, simplifycfg" })
  p:run("bake-tables")
  p:run("dead-blends")
  p:run("unfuse-sums")
  p:run("interleave")

  -- From here on, most code knows that every lane is on.
  p:run("lower-foreach")
  p:run("version-full")
  p:stage("propagate", "ipsccp, globalopt, deadargelim")
  -- A large module is allowed less growth, which would cost it much compile time for little speed.
  local is_large = p:is_large()
  -- With masks and 32 registers, it can do without copies of functions, and without gvn.
  local is_lean = is_large and p:has("avx512f")
  if is_lean then
    p:skip("version-all-on")
  else
    p:run("version-all-on", { by_heat = is_large or nil })
  end
  p:stage(
    "inline-deferred",
    p:run("inline-masked", { budget = 0 })
      and "always-inline, function(sroa, early-cse, simplifycfg)"
  )
  p:stage("simplify", { "instsimplify, simplifycfg" })
  p:run("single-lanes")
  p:stage("simplify-versions", p:run("version-indices") and { "instsimplify, simplifycfg" })
  -- Addresses are fixed before instcombine, which drops the flags that say an index cannot wrap.
  p:run("memory", { leading = true })
  p:run("version-strides")
  p:run("columns")
  if unrolls and not is_large then
    p:run("jam")
  else
    p:skip("jam")
  end
  p:run("neighbours")
  if is_large then
    p:skip("note-records")
  else
    p:run("note-records")
  end

  p:run("fence-loops")
  p:run("keep-rolled")
  local is_huge = is_large and p:most_blocks() > MOST_BLOCKS_FOR_LOOP_PASSES
  if is_large then
    p:stage("loops", {
      "instcombine, simplifycfg",
      not is_huge and "loop-mssa(loop-rotate, licm), simplifycfg",
    })
    if unrolls then
      p:run("unroll-private", { by_heat = true })
    else
      p:skip("unroll-private")
    end
    p:stage("unroll", {
      unrolls and UNROLL_SMALL,
      "sroa, early-cse, simplifycfg",
      not is_huge and "loop(loop-deletion)",
    })
  else
    -- The first unrolling turns small arrays into registers, which lets more loops fit the second.
    p:stage("loops", {
      "instcombine, simplifycfg",
      "loop-mssa(loop-rotate, licm, simple-loop-unswitch<nontrivial>), simplifycfg",
      ("loop(indvars, loop-deletion%s)"):format(unrolls and ", loop-unroll-full" or ""),
      unrolls and UNROLL_WHOLE,
      "sroa, early-cse",
    })
    -- Each unrolling makes new neighbours.
    p:run("neighbours")
    p:stage("combine", { "instcombine, simplifycfg" })
    if unrolls then
      p:run("unroll-private")
      p:run("unroll-rows")
      p:stage("unroll", { UNROLL_WHOLE })
    else
      p:skip("unroll-private")
      p:skip("unroll-rows")
      p:skip("unroll")
    end
  end
  p:run("memory", { rows = false, leading = true })
  p:run("neighbours")
  p:run("version-runs")
  local selects = p:run("select-private")
  p:run("blend-private", { indexed = not p:has("avx512f") })
  p:stage("straighten", p:run("drop-guards") and { "simplifycfg", not is_large and "early-cse" })
  p:run("merge-masked")
  p:stage("clean-up", {
    "sroa",
    (is_lean or p:most_blocks() > MOST_BLOCKS_FOR_GVN) and "early-cse<memssa>" or "gvn",
    "memcpyopt, dse",
    not is_large and "slp-vectorizer",
    "instcombine, adce, simplifycfg",
  })
  if selects then
    p:run("reuse-selects")
  else
    p:skip("reuse-selects")
  end
  p:run("drop-zero-adds")
  p:run("version-wraps")

  -- Choose instructions. No instcombine may follow, because it would undo the choices.
  p:run("read-ahead")
  p:run("strided")
  p:run("tables")
  p:run("records")
  p:run("updates")
  p:run("small-quotients")
  p:run("narrow-integers")
  p:run("fill-registers")
  p:run("lower-division")
  p:run("memory-warnings")
  if is_large then
    p:run("outline-masked")
  else
    p:skip("outline-masked")
  end
  p:run("lower-memory")
  p:run("scalar-indices")
  p:run("lower-gang")
  p:run("lower-half")
  p:stage("finish", {
    "early-cse",
    not is_huge and "loop-mssa(licm)",
    "infer-alignment",
    unrolls and not is_large and "loop-unroll<O3;no-peeling;no-runtime>",
    "instsimplify, simplifycfg",
  })
  if p:has("avx512f") then
    p:skip("widen-masks")
  else
    p:run("widen-masks")
  end
end
