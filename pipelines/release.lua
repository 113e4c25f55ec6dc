-- Fast code. Heddle's passes see it inlined and in registers, and LLVM cleans up after each stage.
local CLEAN = "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)"

---@param p heddle.PipelineRun
return function(p)
  p:run("reflect")
  -- Addresses are fixed before instcombine, which drops the flags that say an index cannot wrap.
  p:llvm("globaldce,cgscc(inline,function(sroa,early-cse,simplifycfg)),globaldce")
  p:run("memory", { wrap_tests = false })
  p:llvm(CLEAN)
  p:run("blend-private")
  p:llvm(CLEAN)
  p:run("lower-foreach")
  p:llvm(CLEAN)
  p:run("memory")
  p:run("lower-gang")
  p:llvm("default<O2>")
  p:run("memory-warnings")
  p:run("lower-memory")
  p:llvm("function(early-cse)")
  p:run("widen-masks")
end
