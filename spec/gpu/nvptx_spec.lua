-- PTX from LLVM IR. Where CUDA is installed, ptxas assembles it.
local Workspace = require "spec.support.workspace"
local heddle = require "heddle"
local path = require "pl.path"
local quote = require("pl.utils").quote_arg
local toolkit = require "spec.support.toolkit"

--- `body` is on line 2, and turns the float %x or the integer %n into something to store.
local function kernel(body, rest)
  return ("define ptx_kernel void @k(ptr %%p, float %%x, i32 %%n) {\n%s\nret void\n}\n%s"):format(
    body,
    rest or ""
  )
end

local function stores(type, expression, rest)
  return kernel(("%%r = %s  store volatile %s %%r, ptr %%p"):format(expression, type), rest)
end

local function asks(key)
  return stores(
    "i32",
    "call i32 @__nvvm_reflect(ptr @key)",
    ('declare i32 @__nvvm_reflect(ptr)\n@key = private constant [%d x i8] c"%s\\00"'):format(
      #key + 1,
      key
    )
  )
end

describe("NVPTX", function()
  local workspace = Workspace.new()

  local function ptx(options)
    options.target, options.emit = "nvptx", "assembly"
    local text, diagnostics = heddle.translate(options)
    assert.equal("", tostring(diagnostics))
    if path.exists(toolkit.ptxas) then
      workspace:write("k.ptx", text)
      local command = ("%s -O0 -arch=%s k.ptx"):format(quote(toolkit.ptxas), options.cpu or "sm_75")
      local result = workspace:run(command)
      assert.same({ 0, "" }, { result.status, result.errors })
    end
    return text
  end

  it("writes the lowest version of PTX that each GPU allows", function()
    -- stylua: ignore
    for cpu, version in pairs {
      sm_75 = "6.3", sm_80 = "7.0", sm_86 = "7.1", sm_87 = "7.4", sm_88 = "9.0", sm_89 = "7.8",
      sm_90 = "7.8", sm_100 = "8.6", sm_103 = "8.8", sm_110 = "9.0", sm_120 = "8.7", sm_121 = "8.8",
    } do
      local text = ptx { ir = kernel("store float %x, ptr %p"), cpu = cpu }
      assert.matches((".version %s\n.target %s\n"):format(version, cpu), text, 1, true)
      assert.matches(".visible .entry k(", text, 1, true)
    end
  end)

  it("raises the version for what the code uses, or as the policy asks", function()
    local function version(options)
      return ptx(options):match("%.version (%S+)")
    end
    assert.equal("7.0", version { ir = stores("float", "call afn float @llvm.tanh(float %x)") })
    assert.equal("7.3", version { ir = stores("ptr", "alloca i8, i32 %n") })
    assert.equal("8.0", version { ir = kernel(""), policy = { features = "+ptx80" } })
  end)

  it("refuses unknown GPUs and features", function()
    assert.error_matches(function()
      heddle.module { ir = "", cpu = "sm_999" }
    end, "unknown GPU 'sm_999'; expected one of sm_75,")
    assert.error_matches(function()
      heddle.module { ir = "", target = "nvptx", policy = { features = "+ptx60" } }
    end, "unknown feature '%+ptx60'")
    assert.equal(#heddle.gpus() > 0, heddle.supports("nvptx"))
  end)

  it("allows an intrinsic from the first GPU that has it", function()
    local redux = stores("i32", "call i32 @llvm.nvvm.redux.sync.add(i32 %n, i32 -1)")
    assert.matches("redux.sync.add", ptx { ir = redux, cpu = "sm_80" })
    local _, diagnostics = heddle.translate { ir = redux, target = "nvptx", emit = "assembly" }
    assert.matches(
      "^<ir>:2:15: error: .* needs sm_80, but the target is sm_75",
      diagnostics[1].text
    )
  end)

  it("refuses what the back end or ptxas would not take, at its line", function()
    local function global(text)
      return "\n" .. text
    end
    for _, case in ipairs {
      { "call libdevice", stores("float", "call float @llvm.sin(float %x)") },
      { "call libdevice", stores("float", "call afn float @llvm.exp(float %x)") },
      { "link libdevice", stores("float", "call float @__nv_f()", "declare float @__nv_f()") },
      { "another architecture", stores("i32", "call i32 @llvm.x86.bmi.pdep.32(i32 %n, i32 %n)") },
      { "not supported", stores("i1", "call i1 @llvm.nvvm.vote.all(i1 true)") },
      { "left unanswered", asks("A") },
      { "type 'fp128'", stores("fp128", "fpext float %x to fp128") },
      { "more than 64 bits", stores("i128", "fptosi float %x to i128") },
      { "syncscope", kernel('fence syncscope("agent") acquire') },
      { "constant memory", kernel("store i32 1, ptr addrspace(4) null") },
      { "address space", stores("ptr addrspace(9)", "addrspacecast ptr %p to ptr addrspace(9)") },
      { "only the host", kernel("call ptx_kernel void @k(ptr %p, float %x, i32 %n)") },
      { "not a name", global('define void @"f.x-y"() { ret void }') },
      { "must return void", global("define ptx_kernel i32 @f() { ret i32 0 }") },
      { "stack protector", global("define void @f() sspreq { ret void }") },
      { "no size", global("define void @f({} %a) { ret void }") },
      { "refers to itself", global("@a = global ptr @a") },
      { "no initial value", global("@a = addrspace(3) global i32 1") },
      { "an alias", global("@a = alias i32, ptr @b\n@b = global i32 0") },
    } do
      local text, diagnostics = heddle.module({ ir = case[2], target = "nvptx" }):emit("assembly")
      assert.is_nil(text, case[2])
      assert.matches(case[1], diagnostics[1].message, 1, true)
      assert.same({ 1, 2 }, { #diagnostics, diagnostics[1].line }, tostring(diagnostics))
    end
  end)

  it("answers libdevice's keys from the policy, or from the module's own GPU", function()
    local function answer(options)
      options.emit = "ir"
      return tonumber(heddle.translate(options):match("store volatile i32 (%d+)"))
    end
    assert.equal(750, answer { ir = asks("__CUDA_ARCH"), target = "nvptx" })
    assert.equal(1200, answer { ir = asks("__CUDA_ARCH"), cpu = "sm_120" })
    assert.equal(1, answer { ir = asks("__CUDA_PREC_SQRT"), target = "nvptx" })
    assert.equal(0, answer { ir = asks("__CUDA_FTZ"), target = "nvptx" })
    local own = 'target triple = "nvptx64-nvidia-cuda"\ndeclare void @f() "target-cpu"="sm_86"\n'
    assert.equal(860, answer { ir = own .. asks("__CUDA_ARCH") })
  end)

  it("keeps queries from LLVM's own reflect pass, even those that it would die on", function()
    for _, name in ipairs { "__nvvm_reflect", "__nvvm_reflect_ocl", "llvm.nvvm.reflect" } do
      for _, key in ipairs { "@key", "%p", "null" } do
        local ir = asks("__CUDA_ARCH"):gsub("%(ptr @key", { ["(ptr @key"] = "(ptr " .. key })
        local module = heddle.module { ir = ir:gsub("__nvvm_reflect", name), target = "nvptx" }
        assert(module:run("default<O0>,default<O2>"))
        assert.matches("call i32 @" .. name .. "(", module:emit("ir"), 1, true)
        assert.is_nil((module:emit("assembly")))
      end
    end
  end)

  if not path.exists(toolkit.libdevice) then
    return pending("links libdevice, where CUDA is installed")
  end

  it("takes what a kernel needs from libdevice, with precise roots by default", function()
    local ir =
      stores("float", "call float @__nv_sqrtf(float %x)", "declare float @__nv_sqrtf(float)")
    local link = { { file = toolkit.libdevice, only_needed = true } }
    local precise = ptx { ir = ir, link = link }
    assert.matches("sqrt.rn.f32", precise, 1, true)
    assert.not_matches("%.func", precise)
    local reflect = { __CUDA_PREC_SQRT = 0, __CUDA_FTZ = 1 }
    assert.matches("sqrt.approx.ftz.f32", ptx { ir = ir, link = link, reflect = reflect }, 1, true)
  end)

  it("finds every function of libdevice legal", function()
    local module <close> =
      heddle.module { file = toolkit.libdevice, codegen_level = 0, target = "nvptx" }
    assert(module:run("reflect"))
    local text, diagnostics = module:emit("assembly")
    assert.equal("", tostring(diagnostics))
    assert.matches("__nv_tgamma", text)
  end)
end)
