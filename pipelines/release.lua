-- Fast code. Heddle's passes see it inlined and in registers, and LLVM cleans up after each stage.
local CLEAN = "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)"

---@param p heddle.PipelineRun
return function(p)
  p:run("reflect")
  p:llvm("globaldce,cgscc(inline," .. CLEAN .. "),globaldce")
  p:run("blend-private")
  p:llvm(CLEAN)
  p:run("lower-foreach")
  p:llvm(CLEAN)
  p:run("lower-gang")
  p:llvm("default<O2>")
  p:run("widen-masks")
end
