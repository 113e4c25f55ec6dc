-- Fast code, from a short list of passes: default<O2> repeats much that kernels do not need.
local UNROLL_WHOLE = "loop-unroll<O3;no-partial;no-runtime;no-peeling>"

---@param p heddle.PipelineRun
return function(p)
  ---@param ... string LLVM's passes on functions
  local function optimize(...)
    p:llvm(("function(%s)"):format(table.concat({ ... }, ",")))
  end

  -- Inline, and put variables in registers.
  p:run("reflect")
  p:llvm([[
    globaldce, function(sroa, lower-expect),
    cgscc(inline, function(sroa, early-cse, simplifycfg), function-attrs), globaldce]])
  if p:run("inline-masked") then
    p:llvm("always-inline, function(sroa, early-cse, simplifycfg)")
  end
  p:run("memory", { wrap_tests = false })
  p:run("blend-private")
  optimize("sroa, early-cse<memssa>, simplifycfg")

  -- From here on, most code knows that every lane is on.
  p:run("lower-foreach")
  p:llvm("ipsccp, globalopt, deadargelim")
  p:run("version-all-on")
  optimize("instsimplify, simplifycfg")
  -- Addresses are fixed before instcombine, which drops the flags that say an index cannot wrap.
  p:run("memory")

  -- The first unrolling turns small arrays into registers, which lets more loops fit the second.
  optimize(
    "instcombine, simplifycfg",
    "loop-mssa(loop-rotate, licm, simple-loop-unswitch<nontrivial>), simplifycfg",
    "loop(indvars, loop-deletion, loop-unroll-full)",
    UNROLL_WHOLE,
    "sroa, early-cse, instcombine, simplifycfg",
    UNROLL_WHOLE
  )
  p:run("memory")
  p:run("blend-private", { indexed = not p:has("avx512f") })
  optimize("sroa, gvn, memcpyopt, dse, slp-vectorizer, instcombine, adce, simplifycfg")

  -- Choose instructions. No instcombine may follow, because it would undo the choices.
  p:run("memory-warnings")
  p:run("lower-memory")
  p:run("lower-gang")
  optimize(
    "early-cse, loop-mssa(licm), infer-alignment",
    "loop-unroll<O3;no-peeling>, instsimplify, simplifycfg"
  )
  if not p:has("avx512f") then
    p:run("widen-masks")
  end
end
