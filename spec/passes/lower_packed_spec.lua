-- The lower-packed pass.
local Workspace = require "spec.support.workspace"
local heddle = require "heddle"
local kernel = require "spec.support.kernel"
local stringx = require "pl.stringx"

local function lower(ir, width)
  local module <close> = assert(heddle.module { ir = ir })
  local passes = ("lower-packed<width=%d>"):format(width or 1)
  local succeeded, diagnostics = module:run(passes)
  assert(succeeded, tostring(diagnostics))
  local text = module:emit("ir")
  assert(module:run(passes))
  assert.equal(text, (module:emit("ir")), "a second run changed it")
  return text, diagnostics
end

local function count(text, part)
  return select(2, text:gsub(part:gsub("%p", "%%%0"), ""))
end

-- A case is the rest of a function that writes to %out. `[T]` is a vector of N lanes of T. It has
-- %a and %b: [i32], %x and %y: [float], %m: [i1], the index %i, and the bytes at %in.
local PROLOGUE = [[
  entry:
    %a = load [i32], ptr %in, align 4
    %at.b = getelementptr i8, ptr %in, i64 64
    %b = load [i32], ptr %at.b, align 4
    %x = sitofp [i32] %a to [float]
    %y = uitofp [i32] %b to [float]
    %m = icmp slt [i32] %a, %b
]]

-- stylua: ignore
local CASES = {
  { "arithmetic", "[i32]", [[
    %odd = or [i32] %b, splat (i32 1)
    %q = udiv [i32] %a, %odd
    %s = ashr [i32] %b, splat (i32 3)
    %t = mul [i32] %q, %s
    %r = freeze [i32] %t]] },
  { "selects", "[float]", [[
    %n = fneg [float] %x
    %d = fdiv [float] %n, %y
    %c = fcmp olt [float] %d, zeroinitializer
    %s = select [i1] %c, [float] %d, [float] %y
    %first = icmp eq i32 %i, 0
    %r = select i1 %first, [float] %x, [float] %s]] },
  { "bool stores", "[i8]", [[
    %slot = alloca i64
    store [i1] %m, ptr %slot
    %back = load [i1], ptr %slot
    %r = sext [i1] %back to [i8] ]] },
  { "three-bit lanes", "[i8]", [[
    %small = trunc [i32] %a to [i3]
    %slot = alloca i64
    store [i3] %small, ptr %slot
    %bits = load i<3N>, ptr %slot
    %other = xor i<3N> %bits, 3
    store i<3N> %other, ptr %slot
    %back = load [i3], ptr %slot
    %r = zext [i3] %back to [i8] ]] },
  { "three-byte lanes", "[i24]", [[
    %v = load [i24], ptr %in, align 1
    %r = add [i24] %v, %v]] },
  { "bitcasts", "[i32]", [[
    %bytes = bitcast [i32] %a to <<4N> x i8>
    %more = add <<4N> x i8> %bytes, splat (i8 77)
    %whole = bitcast <<4N> x i8> %more to i<32N>
    %turned = lshr i<32N> %whole, 5
    %halves = bitcast i<32N> %turned to <<2N> x i16>
    %less = sub <<2N> x i16> %halves, splat (i16 999)
    %r = bitcast <<2N> x i16> %less to [i32] ]] },
  { "bitcasts whose lanes straddle", "<<3N> x i16>", [[
    %v = load <<2N> x i24>, ptr %in, align 1
    %r = bitcast <<2N> x i24> %v to <<3N> x i16>]] },
  { "a mask's bits", "i64", [[
    %bits = bitcast [i1] %m to i<1N>
    %r = zext i<1N> %bits to i64]] },
  { "shuffles", "<5 x i32>", [[
    %long = shufflevector [i32] %a, [i32] %b, <<3N> x i32> <MIXED>
    %r = shufflevector <<3N> x i32> %long, <<3N> x i32> zeroinitializer,
                       <5 x i32> <i32 2, i32 <3N>, i32 0, i32 <2N>, i32 <1N>>]] },
  { "variable lanes", "[i32]", [[
    %narrow = trunc i32 %i to i3
    %e = extractelement [i32] %b, i3 %narrow
    %v = insertelement [i32] %a, i32 %e, i32 0
    %w = insertelement [i32] %v, i32 7, i32 %i
    %r = sub [i32] %w, %v]] },
  { "intrinsics", "[i32]", [[
    %root = call [float] @llvm.sqrt([float] %y)
    %cube = call [float] @llvm.powi([float] %root, i32 %i)
    %int = call [i32] @llvm.fptosi.sat([float] %cube)
    %zeros = call [i32] @llvm.ctlz([i32] %a, i1 false)
    %negative = call [i1] @llvm.is.fpclass([float] %x, i32 8)
    %order = call [i32] @llvm.scmp([i32] %a, [i32] %b)
    %either = select [i1] %negative, [i32] %order, [i32] %b
    %r = call [i32] @llvm.fshl([i32] %int, [i32] %either, [i32] %zeros)]] },
  { "struct results", "[i32]", [[
    %sum = call {[i32], [i1]} @llvm.sadd.with.overflow([i32] %a, [i32] %b)
    %over = extractvalue {[i32], [i1]} %sum, 1
    %parts = call {[float], [i32]} @llvm.frexp([float] %y)
    %exponent = call [i32] @second.<1N>({[float], [i32]} %parts)
    %low = extractvalue {[i32], [i1]} %sum, 0
    %r = select [i1] %over, [i32] %exponent, [i32] %low]] },
  { "ordered reductions", "float", [[
    %sum = call float @llvm.vector.reduce.fadd(float 0.5, [float] %x)
    %small = fmul [float] %y, splat (float 0x3E10000000000000)
    %r = call float @llvm.vector.reduce.fmul(float %sum, [float] %small)]] },
  { "reassociated reductions", "float", [[
    %bytes = trunc [i32] %a to [i8]
    %exact = sitofp [i8] %bytes to [float]
    %r = call reassoc float @llvm.vector.reduce.fadd(float 0.5, [float] %exact)]] },
  { "masked loads and stores", "i8", [[
    %v = call [i32] @llvm.masked.load(ptr align 4 %at.b, [i1] %m, [i32] %a)
    %not = xor [i1] %m, splat (i1 true)
    %at = getelementptr i8, ptr %out, i64 4
    call void @llvm.masked.store([i32] %v, ptr align 4 %at, [i1] %not)
    %later = getelementptr i8, ptr %out, i64 64
    call void @llvm.masked.store([i32] %v, ptr align 4 %later, [i1] %m)
    %r = add i8 0, 0]] },
  { "gathers and scatters", "i8", [[
    %index = and [i32] %a, splat (i32 3)
    %valid = getelementptr {i8, [2 x i16]}, ptr %in, [i32] %index, i32 1, i32 1
    %from = select [i1] %m, [ptr] %valid, [ptr] zeroinitializer
    %idle = trunc [i32] %b to [i16]
    %v = call [i16] @llvm.masked.gather([ptr] align 2 %from, [i1] %m, [i16] %idle)
    %to = getelementptr [2 x i16], ptr %out, [i32] %index, i32 1
    call void @llvm.masked.scatter([i16] %v, [ptr] align 2 %to, [i1] splat (i1 true))
    %r = add i8 0, 0]] },
  { "expand and compress", "[i32]", [[
    %r = call [i32] @llvm.masked.expandload(ptr align 4 %at.b, [i1] %m, [i32] %a)
    %at = getelementptr i8, ptr %out, i64 64
    call void @llvm.masked.compressstore([i32] %a, ptr align 4 %at, [i1] %m)]] },
  { "phis that swap round a masked load", "[i32]", [[
    br label %loop
  done:
    %r = sub [i32] %next, %p
    br label %end
  loop:
    %p = phi [i32] [%a, %entry], [%q, %loop], [%q, %loop], [%self, %dead]
    %q = phi [i32] [%b, %entry], [%next, %loop], [%next, %loop], [%self, %dead]
    %n = phi i32 [0, %entry], [%n1, %loop], [%n1, %loop], [0, %dead]
    %v = call [i32] @llvm.masked.load(ptr align 4 %in, [i1] %m, [i32] %q)
    %twice = call [i32] @twice.<1N>([i32] %p)
    %next = add [i32] %twice, %v
    %n1 = add i32 %n, 1
    switch i32 %n, label %done [i32 0, label %loop i32 1, label %loop]
  dead:
    %self = add [i32] %self, %a
    br label %loop
  end:]] },
  { "invoke results", "[i32]", [[
    %first = icmp eq i32 %i, 0
    br i1 %first, label %end, label %call
  call:
    %v = invoke [i32] @twice.<1N>([i32] %a) to label %end unwind label %pad
  pad:
    %held = phi [i32] [%b, %call]
    %caught = landingpad {ptr, i32} cleanup
    %again = call [i32] @twice.<1N>([i32] %held)
    br label %end
  end:
    %r = phi [i32] [%b, %entry], [%v, %call], [%again, %pad] ]] },
  { "a block whose address is taken", "[i32]", [[
    indirectbr ptr blockaddress(SELF, %target), [label %target]
  target:
    %r = call [i32] @llvm.masked.load(ptr align 4 %at.b, [i1] %m, [i32] %a)]] },
}
for name in ("add mul and or xor smin smax umin umax fmin fmax fminimum fmaximum"):gmatch("%a+") do
  local type, value = "i32", "%a"
  if name:find("^f") then
    type, value = "float", "%x"
  end
  local text = ("%%r = call %s @llvm.vector.reduce.%s([%s] %s)"):format(type, name, type, value)
  CASES[#CASES + 1] = { "reduce." .. name, type, text }
end

local HELPERS = [[
  define [i32] @twice.<1N>([i32] %v) {
    %r = add [i32] %v, %v
    ret [i32] %r
  }
  define [i32] @second.<1N>({[float], [i32]} %pair) {
    %r = extractvalue {[float], [i32]} %pair, 1
    ret [i32] %r
  }
]]

local function expand(text, lanes)
  local random, mixed = kernel.random(lanes), {}
  for i = 1, 3 * lanes do
    mixed[i] = "i32 " .. random(0, 2 * lanes - 1)
  end
  text = text:gsub("MIXED", table.concat(mixed, ", ")):gsub("<(%d+)N>", function(factor)
    return tonumber(factor) * lanes
  end)
  return (text:gsub("%[(%w+)%]", "<" .. lanes .. " x %1>"))
end

--- Returns a module with every case, and the C that prints what each gives.
local function program()
  local ir, c, calls = { "declare i32 @personality(...)" }, {}, {}
  for _, lanes in ipairs { 1, 3, 7, 8 } do
    ir[#ir + 1] = expand(HELPERS, lanes)
    for number, case in ipairs(CASES) do
      local name = ("case%d_%d"):format(number, lanes)
      local text = table.concat({
        "define void SELF(ptr %in, ptr %out, i32 %i) personality ptr @personality {",
        PROLOGUE .. case[3],
        "store " .. case[2] .. " %r, ptr %out, align 1\nret void\n}",
      }, "\n")
      ir[#ir + 1] = expand(text:gsub("SELF", "@" .. name), lanes)
      c[#c + 1] = ("Case %s;"):format(name)
      calls[#calls + 1] = ('show("%s of %d", %s, %d);'):format(case[1], lanes, name, lanes)
    end
  end
  local main = [[
    #include <stdio.h>
    #include <stdlib.h>
    typedef void Case(const void *in, void *out, int i);
    int personality(void) { abort(); }
    static void show(const char *name, Case *run, int lanes) {
      for (int i = 0; i < lanes; i++) {
        unsigned in[32], out[32] = {0};
        for (int k = 0; k < 32; k++) in[k] = rand() * 2654435761u;
        run(in, out, i);
        printf("%s at %d:", name, i);
        for (int k = 0; k < 32; k++) printf(" %x", out[k]);
        puts("");
      }
    }
  ]]
  return table.concat(ir, "\n"),
    main .. table.concat(c, "\n") .. "int main(void) {" .. table.concat(calls, "\n") .. "}"
end

describe("lower-packed", function()
  describe("on a program", function()
    local workspace = Workspace.new()
    local ir, main = program()
    local expected

    local function output_of(text)
      local module <close> = assert(heddle.module { ir = text, target = "sse4" })
      local object, diagnostics = module:emit("object")
      workspace:write("cases.o", assert(object, tostring(diagnostics)))
      workspace:write("main.c", main)
      local result = workspace:run("cc -no-pie main.c cases.o -lm -o main && ./main")
      assert.equal(0, result.status, result.errors)
      return stringx.splitlines(result.output)
    end

    for _, width in ipairs { 1, 2, 3, 4 } do
      it(("keeps every result at width %d"):format(width), function()
        expected = expected or output_of(ir)
        assert.equal(19 * #CASES, #expected)
        local text, diagnostics = lower(ir, width)
        assert.equal(0, #diagnostics, tostring(diagnostics))
        for number, line in ipairs(output_of(text)) do
          assert.equal(expected[number], line)
        end

        -- Wider vectors remain only where a signature needs them.
        for body in text:gmatch("define void @case.-\n}") do
          if not body:find("@twice") and not body:find("@second") then
            for lanes in body:gmatch("<(%d+) x") do
              assert(width > 1 and tonumber(lanes) <= width, body)
            end
          end
        end
      end)
    end
  end)

  it("keeps flags, attributes and metadata", function()
    local text = lower(expand(
      [[
      define void @f([i32] %a, [float] %x, ptr %p) strictfp {
        %1 = add nuw nsw [i32] %a, %a
        %2 = sdiv exact [i32] %1, %a
        %3 = or disjoint [i32] %2, %a
        %4 = trunc nuw [i32] %3 to [i8]
        %5 = zext nneg [i8] %4 to [i32]
        %6 = icmp samesign ult [i32] %5, %a
        %7 = getelementptr inbounds nuw i8, ptr %p, [i32] %a
        %8 = fdiv arcp [float] %x, %x, !fpmath !0
        %9 = select nnan [i1] %6, [float] %8, [float] %x
        %10 = call afn noundef [float] @llvm.sin([float] %9)
        %11 = call [float] @llvm.experimental.constrained.fadd([float] %x, [float] %x,
                  metadata !"round.upward", metadata !"fpexcept.strict") strictfp
        br label %next
      next:
        %12 = phi ninf [float] [%10, %0]
        ret void
      }
      !0 = !{float 2.5}]],
      3
    ))
    for _, part in ipairs {
      "add nuw nsw i32",
      "sdiv exact i32",
      "or disjoint i32",
      "trunc nuw i32",
      "zext nneg i8",
      "icmp samesign ult i32",
      "getelementptr inbounds nuw i8",
      "fdiv arcp float",
      "!fpmath",
      "select nnan i1",
      "call afn noundef float @llvm.sin.f32",
      '!"fpexcept.strict") #',
      "phi ninf float",
    } do
      assert.equal(3, count(text, part), part)
    end
  end)

  it("gives each part of an access its alignment, volatility and metadata", function()
    local text = lower(
      [[
      define void @f(ptr addrspace(1) %p) {
        %v = load volatile <7 x i16>, ptr addrspace(1) %p, align 16, !range !0, !invariant.group !{}
        store <7 x i16> %v, ptr addrspace(1) %p, align 2, !nontemporal !{i32 1}
        %m = load volatile <7 x i1>, ptr addrspace(1) %p, align 4, !range !{i1 0, i1 1}
        ret void
      }
      !0 = !{i16 0, i16 9}]],
      2
    )
    local loads = {}
    for type, alignment, rest in text:gmatch("load volatile (.-), .-align (%d+)([^\n]*)") do
      loads[#loads + 1] = type .. " " .. alignment .. rest:gsub(" !%d+", "")
    end
    assert.same({
      "<2 x i16> 16, !range",
      "<2 x i16> 4, !range",
      "<2 x i16> 8, !range",
      "i16 4, !range",
      "i7 4",
    }, loads)
    assert.equal(4, count(text, "align 2, !nontemporal"))
  end)

  it("keeps a poison lane from the lanes that share its byte", function()
    local text = lower([[
      define void @f(ptr %p) {
        store <2 x i1> <i1 true, i1 poison>, ptr %p
        ret void
      }]])
    assert.matches("freeze i1 poison", text)
    assert.matches("store i2 %%", text)
  end)

  it("moves bits by the module's byte order", function()
    for layout, result in pairs { e = "ret i16 1027", E = "ret i16 772" } do
      local text = lower(
        ([[
        target datalayout = "%s"
        define i16 @f() {
          %%v = bitcast <2 x i24> <i24 %d, i24 %d> to <3 x i16>
          %%r = extractelement <3 x i16> %%v, i32 1
          ret i16 %%r
        }]]):format(
          layout,
          table.unpack(layout == "e" and { 0x030201, 0x060504 } or { 0x010203, 0x040506 })
        )
      )
      assert.matches(result, text)
    end
  end)

  it("keeps source locations", function()
    local text = lower([[
      define <2 x i32> @f(ptr %p, <2 x i1> %m) !dbg !2 {
          #dbg_value(i32 0, !DILocalVariable(name: "i", scope: !2), !DIExpression(), !3)
        %v = call <2 x i32> @llvm.masked.load(ptr %p, <2 x i1> %m, <2 x i32> poison), !dbg !3
        ret <2 x i32> %v
      }
      !llvm.dbg.cu = !{!0}
      !llvm.module.flags = !{!4}
      !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
      !1 = !DIFile(filename: "f.c", directory: ".")
      !2 = distinct !DISubprogram(name: "f", file: !1, spFlags: DISPFlagDefinition, unit: !0)
      !3 = !DILocation(line: 5, scope: !2)
      !4 = !{i32 2, !"Debug Info Version", i32 3}]])
    assert.equal(2, select(2, text:gsub("load i32[^\n]*!dbg", "")))
    assert.equal(1, count(text, "#dbg_value"))
  end)

  -- stylua: ignore
  for cause, body in pairs {
    ["it is atomic"] = "%r = atomicrmw fadd ptr %p, <4 x float> %v monotonic",
    ["it has no narrower form"] = "%r = call <4 x float> @llvm.x86.sse.rcp.ps(<4 x float> %v)",
    ["its length is not known"] = "%r = load <vscale x 2 x i8>, ptr %p",
    ["it has more than 1024 lanes"] = "%r = load <1025 x i8>, ptr %p",
    ["the vector is inside a struct or an array"] = "%r = load {i8, [2 x <2 x i8>]}, ptr %p",
    ["its lanes do not lie in memory as an array's elements do"] =
      "%r = call <2 x i1> @llvm.masked.load(ptr %p, <2 x i1> <i1 0, i1 1>, <2 x i1> poison)",
  } do
    it("leaves and reports an operation when " .. cause, function()
      local text, diagnostics = lower([[
        define <4 x float> @f(ptr %p, <4 x float> %x) {
          %v = fneg <4 x float> %x
          ]] .. body .. [[

          ret <4 x float> %v
        }]])
      assert.equal(1, #diagnostics)
      assert.equal("warning", diagnostics[1].severity)
      assert.matches(" in 'f': " .. cause, diagnostics[1].message, 1, true)
      assert.matches("%r = " .. body:match("= (%a+)"), text, 1, true)
      assert.equal(4, count(text, "fneg float"))
    end)
  end

  it("splits a phi that has no entries", function()
    local text = lower([[
      define void @f(ptr %out) {
        ret void
      dead:
        %p = phi <4 x i32>
        store <4 x i32> %p, ptr %out
        ret void
      }]])
    assert.not_matches("phi <4 x i32>", text)
  end)

  it("leaves and reports a function with a catchswitch", function()
    local text, diagnostics = lower([[
      declare void @g()
      declare i32 @__CxxFrameHandler3(...)
      define <2 x i8> @f(<2 x i8> %v) personality ptr @__CxxFrameHandler3 {
      entry:
        invoke void @g() to label %end unwind label %dispatch
      dispatch:
        %p = phi <2 x i8> [%v, %entry]
        %switch = catchswitch within none [label %catch] unwind to caller
      catch:
        %pad = catchpad within %switch []
        catchret from %pad to label %end
      end:
        ret <2 x i8> %v
      }]])
    assert.matches("phi <2 x i8>", text)
    assert.matches("catchswitch", diagnostics[1].message)
  end)
end)
