-- Inputs that end a process, print, hang or give wrong code if LLVM or Lua meets them unguarded.
--
-- A case is its name, a part of what must be said, and options as for heddle.translate. Texts
-- become files: `ir`, `source`, `link`, and `policy` or `script`, which is a pipeline. With
-- `succeeds`, what is said is a warning or nothing. `emit` may also be "load".
local cases = {}

local function add(name, says, case)
  case.name, case.says = name, says
  cases[#cases + 1] = case
end

local PLAIN = "define i32 @f(i32 %x) {\n  ret i32 %x\n}\n"
local X86, NVPTX = 'target triple = "x86_64-unknown-linux-gnu"\n', 'target triple = "nvptx64"\n'

--- A function that returns what a call of an intrinsic does.
local function calling(result, name, parameters, attributes)
  local list = {}
  for i, type in ipairs(parameters) do
    list[i] = ("%s %%a%d"):format(type, i)
  end
  local text = "define $R @f($L) $A {\n  %r = call $R @$N($L)\n  ret $R %r\n}\ndeclare $R @$N($L)\n"
  local parts = { R = result, L = table.concat(list, ", "), N = name, A = attributes or "" }
  return (text:gsub("%$(%u)", parts))
end

local function on_gpu(ir, cpu)
  return { ir = ir, target = "nvptx", cpu = cpu, emit = "assembly" }
end

-- Reading and linking.

add("garbage bitcode", "invalid bitcode", { ir = "BC\xc0\xde" .. ("\x55"):rep(60) })
add("bitcode with no module", "invalid bitcode", { ir = "BC\xc0\xde" })
add("a symbol that is defined twice", "'f'", { ir = PLAIN, link = PLAIN })
add("a declaration of another type", "'f'", {
  ir = "declare float @f()\ndefine float @g() {\n  %r = call float @f()\n  ret float %r\n}",
  link = PLAIN,
})
add("invalid IR with a version of debug info", "invalid IR", {
  ir = [[
    define i32 @f() {
      %a = add i32 %b, 1
      %b = add i32 1, 1
      ret i32 %a
    }
    !llvm.module.flags = !{!0}
    !0 = !{i32 2, !"Debug Info Version", i32 3}]],
})
add("a block with no terminator", ":3:", { ir = "define void @f() {\n  %a = add i32 1, 1\n}" })
add("cyclic operands", "invalid IR", {
  ir = "define i32 @f() {\n  %a = add i32 %a, 1\n  ret i32 %a\n}",
  pipeline = "default<O2>",
})
add("an operand of the wrong type", ":2:", {
  ir = "define i32 @f(float %x) {\n  %a = add i32 %x, 1\n  ret i32 %a\n}",
})
add("an unknown intrinsic", "not an intrinsic", { ir = calling("i32", "llvm.foo", { "i32" }) })
add("an intrinsic of the wrong type", "invalid IR", { ir = calling("i32", "llvm.sqrt", { "i32" }) })

-- Pipelines. LLVM's global options are out of reach.

for pipeline, says in pairs {
  ["function(bogus)"] = "'bogus' is not",
  ["sroa<bogus>"] = "bogus",
  ["function(sroa"] = "function(sroa",
  ["function()"] = "pipeline",
  ["function(loop(licm))"] = "loop-mssa",
  ["function(loop-mssa(loop-unroll-full))"] = "loop-mssa",
  ["function(globaldce)"] = "globaldce",
  ["trigger-crash-module"] = "trigger-crash-module",
  ["function(trigger-verifier-error)"] = "trigger-verifier-error",
  ["function(print<loops>)"] = "'print' is not",
  ["-help"] = "-help",
  ["module(-version)"] = "-version",
  ["module(-pass-remarks=[)"] = "-pass-remarks",
} do
  add("the pipeline " .. pipeline, says, { ir = PLAIN, pipeline = pipeline })
end
add("a module's pass after a function's", "", {
  ir = PLAIN,
  pipeline = "sroa,globaldce,licm,instcombine<verify-fixpoint>,verify",
  succeeds = true,
})

-- Machines.

for _, cpu in ipairs { "bogus", "i686", "-help" } do
  add("the CPU " .. cpu, cpu, { cpu = cpu })
  add("an attribute for the CPU " .. cpu, cpu, {
    ir = X86 .. PLAIN:gsub("{", ('"target-cpu"="%s" "tune-cpu"="%s" {'):format(cpu, cpu)),
    succeeds = true,
  })
end
add("an attribute for the CPU native", "native", {
  ir = X86 .. PLAIN:gsub("{", '"target-cpu"="native" {'),
  succeeds = true,
})
add("an unknown feature", "bogus", { policy = "return { features = '+bogus' }" })
for _, features in ipairs { "+bogus", "+help", "-64bit", "+16bit-mode", "+soft-float" } do
  add("an attribute for the features " .. features, "", {
    ir = X86 .. PLAIN:gsub("{", ('"target-features"="%s" {'):format(features)),
    succeeds = true,
  })
end
add("an unknown GPU", "sm_999", on_gpu(PLAIN, "sm_999"))
add("an attribute for an unknown GPU", "", {
  ir = NVPTX .. PLAIN:gsub("{", '"target-cpu"="sm_999" "target-features"="+bogus" {'),
  emit = "assembly",
  succeeds = true,
})
add("a GPU that is newer than any PTX of that name", "+ptx60", {
  ir = PLAIN,
  policy = "return { extends = 'nvptx', cpu = 'sm_90', features = '+ptx60' }",
  emit = "assembly",
})
add("attributes for a GPU that is newer than its PTX", "", {
  ir = NVPTX .. PLAIN:gsub("{", '"target-cpu"="sm_90" "target-features"="+ptx60" {'),
  emit = "assembly",
  succeeds = true,
})

-- Intrinsics.

local I32, F4, F16 = "i32", "<4 x float>", "<16 x float>"
add("a shuffle with no GPU named", "", {
  ir = NVPTX .. calling(I32, "llvm.nvvm.shfl.sync.idx.i32", { I32, I32, I32, I32 }),
  emit = "assembly",
  succeeds = true,
})
for _, call in ipairs {
  { I32, "llvm.nvvm.shfl.idx.i32", { I32, I32, I32 }, cpu = "sm_80" },
  { I32, "llvm.nvvm.redux.sync.add", { I32, I32 }, cpu = "sm_75" },
  { I32, "llvm.x86.bmi.pdep.32", { I32, I32 } },
  { F4, "llvm.x86.sse.rcp.ps", { F4 } },
  { I32, "llvm.x86.sse.movmsk.ps", { F4 } },
} do
  add(call[2] .. " on a GPU", call[2], on_gpu(calling(table.unpack(call)), call.cpu))
end
for _, name in ipairs { "sin", "exp", "log", "pow" } do
  local intrinsic = ("llvm.%s.f64"):format(name)
  local case = on_gpu(calling("double", intrinsic, { "double", name == "pow" and "double" or nil }))
  case.pipeline = "sroa"
  add(intrinsic .. " on a GPU, with no libdevice", intrinsic, case)
end
add("a GPU's intrinsic on x86", "another architecture", {
  ir = calling(I32, "llvm.nvvm.read.ptx.sreg.laneid", {}),
  target = "avx2",
})
local function wide(attributes)
  return calling(F16, "llvm.x86.avx512.rcp14.ps.512", { F16, F16, "i16" }, attributes)
end
add("AVX-512 on Nehalem", "needs avx512f", { ir = wide(), cpu = "nehalem" })
local NARROW = '"target-cpu"="skylake-avx512" "min-legal-vector-width"="0"'
add("512 bits where an attribute forbids them", "ZMM", { ir = X86 .. wide(NARROW) })
add("512 bits in an overloaded intrinsic", "ZMM", {
  ir = X86
    .. calling(F16, "llvm.x86.avx512.mask.compress.v16f32", { F16, F16, "<16 x i1>" }, NARROW),
})
add("the same, with a target", "", { ir = wide(NARROW), cpu = "skylake-avx512", succeeds = true })
for _, name in ipairs { "f.x-y", "f.x" } do
  add("the name " .. name .. " on a GPU", name, on_gpu((PLAIN:gsub("@f", "@" .. name))))
end

-- Errors that LLVM finds as it generates code.

local function assembling(text, constraints)
  return ('define void @f() {\n  call void asm sideeffect "%s", "%s"()\n  ret void\n}'):format(
    text,
    constraints or ""
  )
end
add("inline assembly", "", { ir = assembling("nop"), succeeds = true })
add("bad inline assembly", "bogus", { ir = assembling("bogus") })
add("bad inline assembly, to load", "bogus", { ir = assembling("bogus"), emit = "load" })
add("bad assembly in a module", "bogus", { ir = 'module asm "bogus"\n' .. PLAIN })
add(
  "bad assembly in a module, to load",
  "bogus",
  { ir = 'module asm "bogus"\n' .. PLAIN, emit = "load" }
)
for _, text in ipairs { "mov $3, %eax", "nop $", "nop ${0:q", "nop ${:bogus}", "$( $(" } do
  add("the assembly " .. text, ":2:", { ir = assembling(text) })
end
add("assembly with every kind of $", "", {
  ir = [[define i32 @f(i32 %x) {
    %r = call i32 asm "l${:uid}: $(add $$1, ${0:k}$|nop$); add $1, ${0}", "=r,0,~{flags}"(i32 %x)
    ret i32 %r
  }]],
  succeeds = true,
})
add("a module's assembly that prints", "print", { ir = 'module asm ".print \\22hello\\22"\n' })
add("assembly that prints", "print", { ir = assembling(".print \\22hello\\22") })
add("a float's return with no SSE", "SSE", {
  ir = X86 .. 'define float @f(float %x) "target-features"="-sse" {\n  ret float 1.0\n}',
})

-- Reflect queries that LLVM's own pass cannot answer.

for name, body in pairs {
  ["a parameter"] = "%r = call i32 @__nvvm_reflect(ptr %p)",
  ["a select"] = "%k = select i1 %c, ptr @a, ptr @b\n%r = call i32 @__nvvm_reflect(ptr %k)",
  ["null"] = "%r = call i32 @__nvvm_reflect(ptr null)",
  ["an extern"] = "%r = call i32 @__nvvm_reflect(ptr @e)",
  ["its own address"] = "store ptr @__nvvm_reflect, ptr %p\n%r = add i32 1, 1",
} do
  for _, pipeline in ipairs { "default<O2>", "default<O0>", "reflect" } do
    local case = on_gpu(table.concat({
      '@a = private constant [2 x i8] c"A\\00"\n@b = private constant [2 x i8] c"B\\00"',
      "@e = external global i8\ndeclare i32 @__nvvm_reflect(ptr)",
      "define i32 @f(ptr %p, i1 %c) {",
      body,
      "ret i32 %r\n}",
    }, "\n"))
    case.pipeline = pipeline
    case.succeeds = name == "a select" and pipeline == "reflect"
    add(("a query of %s under %s"):format(name, pipeline), case.succeeds and "" or "reflect", case)
  end
end

-- Loading.

add("a missing symbol", "nowhere", { ir = calling(I32, "nowhere", {}), emit = "load" })
add("a symbol that assembly needs", "nowhere", { ir = assembling("call nowhere"), emit = "load" })
add("a symbol that assembly defines again", "'f'", {
  ir = 'module asm ".globl f; f: ret"\n' .. PLAIN,
  emit = "load",
})
add("a layout of another machine", "layout", {
  ir = 'target datalayout = "E-p:32:32"\n' .. PLAIN,
  emit = "load",
})
add("a constant that overflows as it is folded", "", {
  ir = "define double @f() {\n  %r = call double @llvm.exp.f64(double 9000.0)\n  ret double %r\n}",
  pipeline = "instcombine",
  succeeds = true,
})

-- Passes in Lua.

local function in_pass(body)
  local text = [[return require("heddle").pass { name = "bad", opcode = "add",
    rewrite = function(run, add) %s end }]]
  local ir = "define i32 @f(i32 %x) {\n  %a = add i32 %x, 1\n  ret i32 %a\n}"
  return { ir = ir, script = text:format(body) }
end
for name, case in pairs {
  ["asks for an unknown intrinsic"] = { "llvm.foo", "run:intrinsic('llvm.foo', add:type(), add)" },
  ["gives an intrinsic no types"] = { "llvm.ctpop", "run:intrinsic('llvm.ctpop', add:type())" },
  ["asks an add for its alignment"] = { "expected a global", "add:alignment()" },
  ["erases a terminator"] = { "bad", "add:next():erase()" },
  ["makes an operand of its own result"] = { "bad", "add:set_operand(1, add)" },
  ["gives an operand of another type"] = {
    "expected i32",
    "add:set_operand(2, run:type('float'):const(1))",
  },
} do
  add("a pass that " .. name, case[1], in_pass(case[2]))
end

-- Scripts that run away.

local TIME, MEMORY = "script ran past its time limit of 0.02 s", "memory limit of 4 MiB"
local function runaway(name, says, case)
  case.script_seconds, case.script_bytes = says == TIME and 0.02 or nil, 4 << 20
  add(name, says, case)
end
for says, bodies in pairs {
  [TIME] = {
    "while true do end",
    "local function f() return f() end f()",
    "while true do pcall(function() while true do end end) end",
    "return xpcall(function() while true do end end, debug.traceback)",
    "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
    "for _ in coroutine.wrap(function() while true do coroutine.yield(1) end end) do end",
    "local _ <close> = setmetatable({}, { __close = function() while true do end end }) error()",
    "while true do p:llvm 'dce' end",
  },
  [MEMORY] = {
    "local t = {} while true do t[#t + 1] = 0 end",
    "local t while true do t = { t } end",
    "local s = 'x' while true do s = s .. s end",
    "local s = ('x'):rep(1 << 30)",
    "while true do pcall(string.rep, 'x', 1 << 30) end",
  },
} do
  for _, body in ipairs(bodies) do
    local case = { ir = PLAIN, script = ("return function(p)\n%s\nend"):format(body), line = 2 }
    runaway("a pipeline that does " .. body, says, case)
  end
end
add("a table that one call fills", "memory limit of 20 MiB", {
  policy = "\ntable.move(setmetatable({}, { __index = type }), 1, 1e9, 1, {})",
  script_bytes = 20 << 20,
  line = 2,
})
local SPIN = "\nwhile true do end\n"
runaway("a policy that never returns", TIME, { policy = SPIN, line = 2 })
runaway("a policy whose reflect map never answers", TIME, {
  source = 'export uniform int f() { return __nvvm_reflect("K"); }',
  policy = ("return { reflect = function() %s end }"):format(SPIN),
  line = 2,
})
runaway("a pass that never returns", TIME, in_pass("while true do end"))
runaway(
  "a build that never returns",
  TIME,
  { build = "return function()" .. SPIN .. "end", line = 2 }
)
add(
  "a script that recurses for ever",
  "stack overflow",
  { policy = "local function f() f() end f()" }
)

table.sort(cases, function(a, b)
  return a.name < b.name
end)
return cases
