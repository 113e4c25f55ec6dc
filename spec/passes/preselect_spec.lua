-- The preselect pass.
local count = require "spec.support.count"
local Workspace = require "spec.support.workspace"
local heddle = require "heddle"
local kernel = require "spec.support.kernel"

local EVERYTHING = "pool=1;integer_bits=8"

local PRELUDE = [[
  %pair = type { i32, [4 x { i8, i64 }] }
  @table = global [4 x %pair] zeroinitializer
  @cells = global [8 x i64] [i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8]
  declare void @use(...)
  declare i32 @personality(...)
]]

local function pass(settings)
  return settings and ("preselect<%s>"):format(settings) or "preselect"
end

--- Returns the IR after the pass, and checks that a second run finds nothing to do.
local function preselect(ir, settings)
  local module <close>, diagnostics = heddle.module { ir = PRELUDE .. ir, target = "sse4" }
  assert(module, tostring(diagnostics))
  local texts = {}
  for i = 1, 2 do
    local ok, problems = module:run(pass(settings))
    assert(ok, tostring(problems))
    texts[i] = assert(module:emit("ir"))
  end
  assert.equal(texts[1], texts[2])
  return texts[1]
end

local function block(ir, label)
  return assert(ir:match("\n" .. label .. ":[^\n]*(\n.-)\n[\n}]"))
end

describe("preselect", function()
  it("turns nested expressions into instructions, inside aggregates too", function()
    local ir = preselect [[
      define void @f() {
      entry:
        call void (...) @use(i32 trunc (i64 sub (i64 ptrtoint (ptr @cells to i64),
                                                 i64 ptrtoint (ptr @table to i64)) to i32))
        call void (...) @use({ i8, [2 x ptr] }
          { i8 7, [2 x ptr] [ptr null, ptr getelementptr (i8, ptr @cells, i64 8)] })
        call void (...) @use(<2 x ptr> <ptr @table, ptr @cells>, <2 x ptr> <ptr @table, ptr @table>)
        ret void
      }]]
    local entry = block(ir, "entry")
    assert.not_matches("%l %(%l", entry)
    assert.equal(1, count(entry, "@cells"))
    assert.equal(1, count(entry, "@table"))
    assert.matches("insertvalue { i8, [2 x ptr] } { i8 7, [2 x ptr] poison }", entry, 1, true)
  end)

  it("gives each step of a GEP its flags, and shares only steps with equal flags", function()
    local ir = preselect [[
      define void @f(ptr %p, i64 %i, i64 %j) {
        %a = getelementptr inbounds nuw %pair, ptr %p, i64 %i, i32 1, i64 %j, i32 1
        %b = getelementptr inbounds nuw %pair, ptr %p, i64 %i, i32 1, i64 %j, i32 0
        %c = getelementptr %pair, ptr %p, i64 %i, i32 1
        call void (...) @use(ptr %a, ptr %b, ptr %c)
        ret void
      }]]
    assert.equal(4, count(ir, "getelementptr inbounds nuw"))
    assert.equal(6, count(ir, "getelementptr"))
    assert.not_matches("getelementptr[^\n]*, i32 %d", ir)
  end)

  local LOOPS = [=[
    define void @f(ptr %p, i64 %row, i1 %more) {
    entry:
      br label %outer
    outer:
      %i = phi i64 [ 0, %entry ], [ %i.next, %latch ]
      br label %inner
    inner:
      %j = phi i64 [ 0, %outer ], [ %j.next, %inner ]
      %at = getelementptr [9 x [5 x i64]], ptr @cells, i64 %row, i64 %i, i64 %j
      store i64 81985529216486895, ptr %at
      %j.next = add i64 %j, 1
      br i1 %more, label %inner, label %latch
    latch:
      %i.next = add i64 %i, 81985529216486895
      br i1 %more, label %outer, label %exit
    exit:
      ret void
    }]=]

  it("hoists each value as far as its operands allow", function()
    local ir = preselect(LOOPS, "integer_bits=32")
    assert.equal(1, count(ir, "81985529216486895"))
    assert.matches("@cells.*%%row.*81985529216486895", block(ir, "entry"))
    assert.matches("getelementptr %[5 x i64%]", block(ir, "outer"))
    assert.equal(1, count(block(ir, "inner"), "getelementptr"))
  end)

  it("obeys each switch", function()
    assert.equal(3, count(block(preselect(LOOPS, "hoist=0"), "inner"), "getelementptr"))
    assert.equal(1, count(preselect(LOOPS, "split=0"), "getelementptr"))
    assert.not_matches("bitcast", preselect(LOOPS, "globals=0"))
    local source = "define i64 @f() { ret i64 ptrtoint (ptr @cells to i64) }"
    assert.matches("ret i64 ptrtoint", preselect(source, "expressions=0"))
  end)

  it("moves only the integers that do not fit", function()
    local ir = preselect(
      [[
      define void @f() {
        call void (...) @use(i64 2147483647, i64 -2147483648, i128 -1, i32 -1)
        call void (...) @use(i64 2147483648, i64 -2147483649, i128 18446744073709551616)
        ret void
      }]],
      "integer_bits=32"
    )
    assert.matches("(i64 2147483647, i64 -2147483648, i128 -1, i32 -1)", ir, 1, true)
    assert.equal(3, count(ir, "= bitcast"))
  end)

  it("builds a phi's operand in the predecessor, whatever ends it", function()
    local ir = preselect [[
      define ptr @f(i32 %n) personality ptr @personality {
      entry:
        switch i32 %n, label %calls [ i32 1, label %join  i32 2, label %join  i32 3, label %jumps ]
      calls:
        invoke void (...) @use() to label %join unwind label %pad
      jumps:
        callbr void asm "", "!i"() to label %join [label %join]
      pad:
        %caught = phi ptr [ @table, %calls ]
        %exception = landingpad { ptr, i32 } catch ptr @cells
        br label %join
      dead:
        br label %join
      join:
        %p = phi ptr [ @f, %entry ], [ @f, %entry ], [ @table, %calls ], [ @cells, %jumps ],
                     [ @cells, %jumps ], [ %caught, %pad ], [ @use, %dead ]
        ret ptr %p
      }]]
    assert.equal(1, count(block(ir, "entry"), "bitcast ptr @f"))
    assert.equal(1, count(block(ir, "calls"), "bitcast ptr @table"))
    assert.equal(1, count(block(ir, "jumps"), "bitcast ptr @cells"))
    assert.matches("catch ptr @cells", ir)
  end)

  it("builds above a catchswitch, and below an invoke whose result it needs", function()
    local ir = preselect [[
      declare ptr @make()
      define void @f(i64 %i) personality ptr @personality {
      entry:
        %p = invoke ptr @make() to label %loop unwind label %dispatch
      loop:
        %at = getelementptr %pair, ptr %p, i64 %i, i32 1
        store i8 0, ptr %at
        br label %loop
      dispatch:
        %switch = catchswitch within none [label %handler] unwind to caller
      handler:
        %q = phi ptr [ @table, %dispatch ]
        %pad = catchpad within %switch [ptr @cells]
        unreachable
      }]]
    assert.matches("bitcast ptr @table", block(ir, "entry"))
    assert.equal(2, count(block(ir, "loop"), "getelementptr"))
    assert.matches("[ptr @cells]", ir, 1, true)
  end)

  it("keeps the operands that must be constant", function()
    local ir = preselect(
      [[
      @mine = thread_local global [4 x i32] zeroinitializer
      @key = constant [2 x i8] c"K\00"
      declare i32 @__nvvm_reflect(ptr)
      define void @f(i64 %n, ptr %p, double %x) {
      entry:
        %space = alloca i8, i64 100000
        %a = call ptr @llvm.threadlocal.address(ptr @mine)
        %b = load i32, ptr getelementptr (i8, ptr @mine, i64 4)
        %c = getelementptr [4 x i32], ptr @mine, i64 0, i64 %n
        %d = call i32 @llvm.eh.typeid.for(ptr @cells)
        %e = call i1 @llvm.is.fpclass(double %x, i32 1020)
        %f = call i32 @__nvvm_reflect(ptr @key)
        %odd = getelementptr <4 x i24>, ptr %p, i64 0, i64 %n
        %g = udiv i64 %n, 1000003
        call void @llvm.memset(ptr %p, i8 0, i64 4096, i1 false)
        call void asm "", "i,i"(ptr @cells, i64 100000)
        call void (...) @use() [ "deopt"(i64 100000) ]
        switch i64 %n, label %exit [ i64 100000, label %exit ]
      exit:
        ret void
      }]],
      EVERYTHING
    )
    assert.not_matches("bitcast", ir)
    assert.not_matches("%%%d+ =", ir)
  end)

  it("leaves an expression that is nested too deep", function()
    local deep = ("xor (i64 "):rep(300) .. "ptrtoint (ptr @cells to i64)"
    deep = deep .. (", i64 ptrtoint (ptr @table to i64))"):rep(300)
    assert.matches("ret i64 xor", preselect("define i64 @f() { ret i64 " .. deep .. " }"))
  end)

  describe("pool", function()
    local FLOATS = [[
      define void @f() {
        call void (...) @use(double 0.1, double 1.5, <2 x i64> <i64 1, i64 2>)
        call void (...) @use(double 0.0, <2 x i64> splat (i64 -1), <2 x i1> <i1 0, i1 1>)
        ret void
      }
      define double @g() { ret double 0.1 }
    ]]

    it("holds each constant once, and none that is cheap to make", function()
      local ir = preselect(FLOATS, "pool=1")
      assert.equal(3, count(ir, "\n@__heddle_pool"))
      assert.equal(4, count(ir, "= load"))
      assert.equal(3, count(preselect(FLOATS, "pool=1;pool_vectors=0"), "= load"))
    end)

    it("follows the target's immediates, address space and size", function()
      local source = FLOATS .. "@taken = addrspace(4) constant [100 x i8] zeroinitializer"
      local ir = preselect(source, "pool=1;float_bits=32;pool_space=4;pool_bytes=120")
      assert.equal(1, count(ir, "\n@__heddle_pool"))
      assert.equal(2, count(ir, "load double, ptr addrspace%(4%)"))
      assert.matches("double 1.500000e+00, <2 x i64> <i64 1, i64 2>)", ir, 1, true)
    end)

    it("reaches PTX under the stock policy", function()
      local ir = [[
        define double @f(double %x) {
          %y = call double @llvm.fma(double %x, double 0.1, double 1.5)
          ret double %y
        }]]
      local module <close> = heddle.module { ir = ir, target = "nvptx" }
      assert(module:run("nvptx"))
      local ptx = assert(module:emit("assembly"))
      assert.matches("%.const [^\n]*__heddle_pool = 0d3FB999999999999A", ptx)
      assert.equal(1, count(ptx, "ld%.const"))
    end)

    for global, is_reused in pairs {
      ["private constant double 0.1, align 1"] = true,
      ["internal constant double 0.1"] = true,
      ["hidden constant double 0.1"] = true,
      ["constant double 0.1"] = false,
      ["weak hidden constant double 0.1"] = false,
      ["internal global double 0.1"] = false,
      ["internal thread_local constant double 0.1"] = false,
      ["internal externally_initialized constant double 0.1"] = false,
      ["internal addrspace(1) constant double 0.1"] = false,
      ["internal constant double 0.1, comdat\n$old = comdat any"] = false,
      ['internal constant double 0.1, section "patched"'] = false,
    } do
      it((is_reused and "reuses " or "does not reuse ") .. global:match("[^\n]*"), function()
        local ir = preselect(FLOATS .. "@old = " .. global, "pool=1")
        assert.equal(is_reused and 2 or 0, count(ir, "load double, ptr @old, align 8"))
      end)
    end
  end)

  describe("when the code is run", function()
    local workspace = Workspace.new()
    local PROGRAM = [[
      @format = private constant [5 x i8] c"%ld \00"
      declare i32 @printf(ptr, ...)
      define void @show(i64 %x) {
        call i32 (ptr, ...) @printf(ptr @format, i64 %x)
        ret void
      }
      define void @show_offset(ptr %p) {
        %x = ptrtoint ptr %p to i64
        %offset = sub i64 %x, ptrtoint (ptr @table to i64)
        call void @show(i64 %offset)
        ret void
      }
      define i32 @main() {
      entry:
        br label %loop
      loop:
        %i = phi i32 [ 0, %entry ], [ %next, %loop ]
        %cell = phi ptr [ @cells, %entry ],
                        [ getelementptr ([8 x i64], ptr @cells, i64 0, i64 5), %loop ]
        %sum = phi double [ 0.25, %entry ], [ %more, %loop ]
        %value = load i64, ptr %cell
        %large = add i64 %value, 10000000000
        call void @show(i64 %large)
        %field = getelementptr inbounds [4 x %pair], ptr @table, i64 0, i64 2, i32 1, i32 %i, i32 1
        call void @show_offset(ptr %field)
        %more = fmul double %sum, 10.0
        %next = add i32 %i, 1
        %again = icmp ult i32 %next, 2
        br i1 %again, label %loop, label %exit
      exit:
        %whole = fptosi double %more to i64
        call void @show(i64 %whole)
        %lanes = getelementptr %pair, ptr @table, i64 1,
                               <2 x i32> splat (i32 1), <2 x i64> <i64 0, i64 -1>
        %lane = extractelement <2 x ptr> %lanes, i32 1
        call void @show_offset(ptr %lane)
        %copies = getelementptr %pair, ptr @table, i64 3, <2 x i32> zeroinitializer
        %copy = extractelement <2 x ptr> %copies, i32 1
        call void @show_offset(ptr %copy)
        %half = getelementptr <4 x i16>, ptr @table, i64 0, i32 %next
        call void @show_offset(ptr %half)
        %part = extractvalue { i8, [2 x ptr] }
          { i8 7, [2 x ptr] [ptr null, ptr getelementptr (i8, ptr @table, i64 9)] }, 1, 1
        call void @show_offset(ptr %part)
        %mixed = extractelement <2 x i64> <i64 ptrtoint (ptr @table to i64), i64 77>, i32 %i
        call void @show(i64 %mixed)
        ret i32 0
      }]]

    it("prints the same before and after", function()
      workspace:write("in.ll", PRELUDE .. PROGRAM)
      for _, passes in ipairs { "verify", pass(), pass(EVERYTHING), pass("split=0;hoist=0") } do
        local command = "heddle opt in.ll --target=sse4 '--passes=%s' -o a.o && cc a.o && ./a.out"
        local result = workspace:run(command:format(passes))
        assert.equal("", result.errors)
        assert.equal("10000000001 160 10000000006 176 25 64 216 4 9 77 ", result.output)
      end
    end)

    it("keeps a large integer out of the loop in machine code", function()
      local module <close> = heddle.module { ir = PRELUDE .. LOOPS, target = "sse4" }
      assert(module:run(pass("integer_bits=32")))
      local before, loops = assert(module:emit("assembly")):match("^(.-)(%.LBB.*)$")
      assert.matches("81985529216486895", before)
      assert.not_matches("81985529216486895", loops)
    end)

    kernel.each_cpu_gang(function(gang)
      local stock = require("heddle.pipelines." .. gang.pipeline)
      local exports = gang:load(
        [[
        static const uniform int primes[2][4] = { { 2, 3, 5, 7 }, { 11, 13, 17, 19 } };
        export void f(uniform int on[], uniform int x[], uniform int row) {
          if (on[programIndex])
            x[programIndex] = primes[row][programIndex & 3] * 1000 + (int)(programIndex * 2.5f);
        }]],
        {
          pipeline = function(p)
            stock(p)
            p:run("preselect", { pool = true, integer_bits = 8 })
          end,
        }
      )
      it("keeps a kernel's lanes", function()
        for _, mask in ipairs(gang:masks()) do
          local x = kernel.buffer("int", gang.width)
          exports.f(mask.buffer, x, 1)
          local expected = gang:lanes(function(lane)
            return mask.on[lane] and ({ 11, 13, 17, 19 })[lane % 4 + 1] * 1000 + lane * 5 // 2 or 0
          end)
          assert.same(expected, x:totable(), mask.name)
        end
      end)
    end)
  end)
end)
