-- heddle.module: reading, linking, cloning and loading IR.
local heddle = require "heddle"

local X86 = 'target triple = "x86_64-unknown-linux-gnu"\n'
local QUERY = [[
@key = private constant [3 x i8] c"HQ\00"
declare i32 @__nvvm_reflect(ptr)
define i32 @quality() {
  %q = call i32 @__nvvm_reflect(ptr @key)
  ret i32 %q
}
]]
local LIBRARY = [[
@factor = global i32 3
define i32 @scale(i32 %x) {
  %k = load i32, ptr @factor
  %r = mul i32 %x, %k
  ret i32 %r
}
define i32 @spare() { ret i32 0 }
]]
local USER = [[
declare i32 @scale(i32)
define i32 @user() {
  %r = call i32 @scale(i32 5)
  ret i32 %r
}
]]

local function ok(result, diagnostics)
  assert.equal("", tostring(diagnostics))
  return (assert(result))
end

--- Returns the one error of a step that must fail.
local function refusal(message, result, diagnostics)
  assert.is_nil(result)
  assert.matches(message, tostring(diagnostics), 1, true)
  assert.equal(1, #diagnostics, tostring(diagnostics))
  return diagnostics[1]
end

local function read(ir, target)
  return ok(heddle.module { ir = ir, target = target })
end

describe("reading IR", function()
  local DEBUG_FLAG = '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}\n'

  it("takes text and bitcode alike", function()
    local bitcode = ok(read(LIBRARY):emit("bitcode"))
    assert.equal(6, ok(read(bitcode):load()).exports.scale(2))
    assert.equal(ok(read(LIBRARY):emit("ir")), ok(read(bitcode):emit("ir")))
  end)

  it("places invalid IR, with or without a debug-info flag", function()
    local invalid =
      "define i32 @f() {\n  %a = add i32 %b, 1\n  %b = add i32 1, 1\n  ret i32 %a\n}\n"
    for _, ir in ipairs { invalid, invalid .. DEBUG_FLAG } do
      local fault = refusal("does not dominate", heddle.module { ir = ir, name = "f.ll" })
      assert.same({ "f.ll", 3, 3 }, { fault.file, fault.line, fault.column })
    end
  end)

  it("drops debug info that is invalid, with a warning", function()
    local ir = "define void @f() !dbg !1 { ret void }\n!1 = !{}\n" .. DEBUG_FLAG
    local module, diagnostics = heddle.module { ir = ir }
    assert.matches("warning: invalid debug info is dropped", tostring(diagnostics))
    assert.not_matches("!dbg", ok(module:emit("ir")))
  end)

  it("refuses what is not IR", function()
    local bitcode = ok(read(LIBRARY):emit("bitcode"))
    refusal("invalid bitcode", heddle.module { ir = "BC\xc0\xdegarbage!" })
    refusal("invalid bitcode", heddle.module { ir = bitcode:sub(1, #bitcode // 8 * 4) })
    refusal("invalid bitcode", read(USER):link { ir = bitcode:sub(1, 40), only_needed = true })
    refusal("UTF-16", heddle.module { ir = "\xff\xfe;\0" })
    refusal("neither text nor LLVM bitcode", heddle.module { ir = "\x7fELF\0\0" })
    refusal("nested more than", heddle.module { ir = "%t = type " .. ("{"):rep(1e6) })
    read((';%s\n@s = constant [2000 x i8] c"%s"'):format(("{"):rep(2000), ("("):rep(2000)))
  end)

  it("drops a CPU or a feature that LLVM would not survive", function()
    for _, attribute in ipairs {
      '"target-cpu"="bogus"',
      '"target-cpu"="i686"',
      '"tune-cpu"="bogus"',
      '"target-features"="+sse2,+bogus"',
      '"target-features"="-64bit"',
    } do
      local ir = X86 .. ("define i32 @f() %s { ret i32 7 }"):format(attribute)
      local module = read(ir)
      local ran, diagnostics = module:run("default<O2>")
      assert.is_true(ran)
      assert.matches("warning: .* is dropped", tostring(diagnostics))
      assert.equal(7, ok(module:load()).exports.f())
      assert.equal(7, ok(read(ir, "host"):load()).exports.f())
    end
  end)

  it("lays a module with no layout out as C does, before and after passes", function()
    local module = read [[
      @pair = global { i32, i64 } { i32 1, i64 2 }
      define i64 @second() {
        %p = getelementptr { i32, i64 }, ptr @pair, i32 0, i32 1
        %r = load i64, ptr %p
        ret i64 %r
      }]]
    ok(module:run("instcombine"))
    assert.equal(2, ok(module:load()).exports.second())
  end)
end)

describe("x86 code from IR", function()
  it("judges an intrinsic by the features of the function that calls it", function()
    local ir = X86
      .. [[
      define i32 @f(i32 %%x) %s {
        %%r = call i32 @llvm.x86.bmi.pdep.32(i32 %%x, i32 %%x)
        ret i32 %%r
      }]]
    assert.matches("pdep", ok(read(ir:format('"target-cpu"="haswell"')):emit("assembly")))
    assert.equal(3, refusal("needs bmi2", read(ir:format("")):emit("object")).line)
    refusal("needs bmi2", read(ir:format('"target-cpu"="haswell"'), "sse4"):emit("object"))
  end)

  it("refuses intrinsics at types that the back end cannot select", function()
    local function calling(result, name, argument, attributes)
      local text = "define $R @f($A %a) $X { %r = call $R @llvm.$N($A %a)  ret $R %r }"
      return read(
        (text:gsub("$(%u)", { R = result, N = name, A = argument, X = attributes or "" }))
      )
    end
    local doubles = { "{ <4 x double>, <4 x i32> }", "frexp", "<4 x double>" }
    for _, call in ipairs {
      { "{ <2 x half>, <2 x i32> }", "frexp", "<2 x half>" },
      { "{ <2 x half>, <2 x half> }", "modf", "<2 x half>" },
      { "{ half, half }", "modf", "half" },
      { "<2 x float>", "canonicalize", "<2 x float>" },
      { "<8 x half>", "canonicalize", "<8 x half>" },
      doubles,
    } do
      refusal("is not supported for that type", calling(table.unpack(call)):emit("object"))
    end
    assert(calling(doubles[1], doubles[2], doubles[3], '"target-features"="+avx"'):emit("object"))
    local split = calling(table.unpack(doubles))
    assert(split:run("lower-packed") and split:emit("object"))
  end)

  it("refuses macros, unless a kernel may yet be linked", function()
    local options = { ir = "", defines = { N = 7 } }
    assert.error_matches(function()
      heddle.compile(options)
    end, "options.defines needs a kernel source")
    assert(heddle.module(options)):close()
  end)

  it("refuses a gang operation with another signature", function()
    for _, name in ipairs { "foreach.mask", "foreach.next", "shuffle", "rcp", "rsqrt" } do
      local text = "declare void @$()  define void @f() { call void @$()  ret void }"
      local module = read((text:gsub("%$", "heddle." .. name .. ".i32")))
      assert(module:run("release"))
      refusal("has no machine code", module:emit("object"))
    end
  end)

  it("refuses what would end the process", function()
    for message, ir in pairs {
      ["another architecture"] = "define void @f() { call void @llvm.nvvm.exit() ret void }",
      ["calling convention 71"] = "define ptx_kernel void @f() { ret void }",
      ["not an intrinsic"] = "declare void @llvm.no()\n"
        .. "define void @f() { call void @llvm.no() ret void }",
      ["garbage collector"] = 'define void @f() gc "bogus" { ret void }',
      ["<vscale x 4 x i32>"] = "define void @f(<vscale x 4 x i32> %v) { ret void }",
      ["kind of comdat"] = "$c = comdat largest  @a = global i32 0, comdat($c)",
      ["'va_arg' of a struct"] = "define void @f(ptr %p) { va_arg ptr %p, { i8, i8 }  ret void }",
      ["invalid instruction"] = 'define void @f() { call void asm "frob", ""() ret void }',
    } do
      refusal(message, read(ir):emit("object"))
    end
  end)
end)

describe("linking", function()
  it("joins modules, whose functions Lua can then call", function()
    local module = read(USER)
    ok(module:link { ir = LIBRARY })
    local exports = ok(module:load()).exports
    assert.same({ 15, 0 }, { exports.user(), exports.spare() })
  end)

  it("takes only what is needed from a library, and keeps that private", function()
    for _, library in ipairs { LIBRARY, (ok(read(LIBRARY):emit("bitcode"))) } do
      local module = read(USER .. "define i32 @spare() { ret i32 1 }")
      ok(module:link { ir = library, only_needed = true })
      local exports = ok(module:load()).exports
      assert.same({ 15, 1 }, { exports.user(), exports.spare() })
      assert.is_nil(exports.scale)
      module = read(USER)
      ok(module:link { ir = library, only_needed = true })
      assert.not_matches("spare", ok(module:emit("ir")))
    end
  end)

  it("refuses a second definition or another type, and changes nothing", function()
    local module = read(LIBRARY)
    local before = ok(module:emit("ir"))
    for message, ir in pairs {
      ["'spare' is already defined"] = "\ndefine i32 @spare() { ret i32 1 }",
      ["'scale' is 'i32 (i64)' here, but 'i32 (i32)'"] = "\ndeclare i32 @scale(i64)",
      ["with calling convention 8"] = "\ndeclare fastcc i32 @scale(i32)",
      ["'factor' is 'i64' here"] = "\n@factor = external global i64",
      ["'factor' is 'void ()' here"] = "\ndeclare void @factor()",
    } do
      local fault = refusal(message, module:link { ir = ir, name = "other.ll" })
      assert.same({ "other.ll", 2 }, { fault.file, fault.line })
    end
    assert.equal(before, ok(module:emit("ir")))
  end)

  it("matches structs by their members, and lets a strong definition win", function()
    local module = read [[
      %S = type { i32 }
      declare i32 @get(%S)
      define weak i32 @which() { ret i32 1 }]]
    ok(module:link {
      ir = [[
        %S = type { i32 }
        define i32 @get(%S %s) { ret i32 0 }
        define i32 @which() { ret i32 2 }]],
    })
    assert.equal(2, ok(module:load()).exports.which())
  end)

  it("puts IR and kernels together in either order", function()
    local kernel = [[
      extern "C" uniform int scale(uniform int);
      export void fill(uniform int x[], uniform int n) {
        foreach (i = 0 ... n) x[i] = i * scale(2);
      }]]
    local first, second = ok(heddle.module { source = kernel }), read(LIBRARY, "host")
    ok(first:link { ir = LIBRARY })
    ok(second:link { source = kernel })
    ok(first:run())
    ok(second:run("release"))
    for _, program in ipairs {
      ok(first:load()),
      ok(second:load()),
      (ok(heddle.compile { source = kernel, link = { { ir = LIBRARY } } })),
    } do
      local x = heddle.buffer("int", 3)
      program.exports.fill(x, #x)
      assert.same({ 0, 6, 12 }, x:totable())
      assert.equal(3, program.exports.scale(1))
    end
    refusal("needs a target", read(LIBRARY):link { source = kernel })
  end)
end)

describe("a module", function()
  it("is specialised through clones, which outlive it", function()
    local module = read(QUERY)
    assert.same({ "HQ" }, ok(module:reflect_keys()))
    local clones = { ok(module:clone()), (ok(module:clone())) }
    module:close()
    for i, clone in ipairs(clones) do
      refusal("left unanswered", clone:load())
      ok(clone:run({ "reflect", "instcombine" }, { reflect = { HQ = i } }))
      assert.same({}, ok(clone:reflect_keys()))
      local program = ok(clone:load())
      clone:close()
      assert.equal(i, program.exports.quality())
    end
  end)

  it("passes plain values to and from its functions", function()
    local exports = ok(read([[
      define fastcc double @mix(i8 signext %a, i16 zeroext %b, float %c, i1 zeroext %d, ptr %p) {
        %x = sitofp i8 %a to double
        store i16 %b, ptr %p
        %y = fpext float %c to double
        %r = select i1 %d, double %x, double %y
        ret double %r
      }
      define zeroext i8 @byte() { ret i8 255 }
      define void @vector(<4 x float> %v) { ret void }
      define void @copy(ptr byval(i64) %p) { ret void }
      define void @many(i32 %n, ...) { ret void }
      define internal void @hidden() { ret void }]]):load()).exports
    local out = heddle.buffer("uint16", 1)
    assert.same({ -3, 65535 }, { exports.mix(-3, 65535, 0.5, true, out), out[1] })
    assert.equal(255, exports.byte())
    assert.is_nil(exports.hidden)
    for _, name in ipairs { "vector", "copy", "many" } do
      assert.error_matches(exports[name], "cannot call '" .. name .. "' from Lua")
    end
  end)

  it("is not loaded if this process cannot run it as written", function()
    refusal("cannot load code for 'nvptx64", read(LIBRARY, "nvptx"):load())
    refusal("thread-local variable 'x'", read("@x = thread_local global i32 0"):load())
    local constructor = [[
      @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }]
        [{ i32, ptr, ptr } { i32 1, ptr @start, ptr null }]
      define void @start() { ret void }]]
    refusal("llvm.global_ctors", read(constructor):load())
    refusal("'scale' is defined neither", read(USER):load())
  end)

  it("raises on misuse", function()
    local module = read(LIBRARY)
    for message, misuse in pairs {
      ["while a step runs"] = function()
        module:run(function()
          module:close()
        end)
      end,
      ["with a colon"] = function()
        module.emit("ir")
      end,
      ["must give either"] = function()
        module:link { ir = "", source = "" }
      end,
      ["need a target"] = function()
        heddle.module { ir = "", width = 8 }
      end,
    } do
      assert.error_matches(misuse, message)
    end
    ok(module:emit("ir"))
    module:close()
    module:close()
    assert.error_matches(function()
      module:emit("ir")
    end, "the module is closed")
  end)
end)

require("spec.support.docs").describe("docs/ir.md")
