-- Passes written in Lua: what they can read and build, and how their faults are contained.
local raises = require "spec.support.raises"
local heddle = require "heddle"
local utils = require "pl.utils"

local SAMPLE = assert(utils.readfile("spec/lua_passes/sample.ll"))

local function pipeline_of(definition, settings)
  definition.name = definition.name or "mine"
  return function(p)
    p:run(heddle.pass(definition), settings)
  end
end

--- Runs a pass on the sample, and returns the IR or nil, and the diagnostics.
local function apply(definition, settings)
  local module <close> = assert(heddle.module { ir = SAMPLE })
  local succeeded, diagnostics = module:run(pipeline_of(definition, settings))
  return succeeded and assert(module:emit("ir")), tostring(diagnostics)
end

--- Runs a function once. It also gets the values and blocks of one function, by name.
local function inside(func, body)
  return apply {
    run = function(run)
      local named, found = {}, run:find(func)
      for _, list in ipairs { found:arguments(), found:blocks(), found:instructions() } do
        for _, value in ipairs(list) do
          named[value:name()] = value
        end
      end
      body(run, named)
    end,
  }
end

--- Compiles a kernel with a pass that sees it in registers, and returns its exports.
local function compile(source, definition)
  return assert(heddle.compile {
    source = source,
    reflect = source:find("SCALE") and { SCALE = 3 } or nil,
    pipeline = function(p)
      p:llvm("function(sroa)")
      pipeline_of(definition)(p)
      require "heddle.pipelines.debug"(p)
    end,
  }).exports
end

local function texts(list, method)
  local parts = {}
  for i, value in ipairs(list) do
    parts[i] = method and value[method](value) or tostring(value)
  end
  return table.concat(parts, " ")
end

describe("a pass written in Lua", function()
  it("can do the work of reflect", function()
    local reflect = {
      name = "reflect",
      opcode = "call",
      rewrite = function(run, call)
        if not call:calls("__nvvm_reflect") then
          return nil
        end
        local key = call:operand(1):const_string()
        if not key then
          return run:fail(call, "reflect key must be a constant string")
        end
        return call:type():const(run.reflect[key] or 0)
      end,
    }
    local source = [[
      export uniform int f() { return 10 * __nvvm_reflect("SCALE") + __nvvm_reflect("NONE"); }]]
    local ir = heddle.translate {
      source = source,
      reflect = { SCALE = 3 },
      pipeline = pipeline_of(reflect),
      emit = "ir",
    }
    assert.not_matches("call i32 @__nvvm_reflect", ir)
    assert.equal(30, compile(source, reflect).f())
  end)

  it("walks functions, blocks, operands, uses and globals", function()
    assert(inside("loop", function(run, v)
      assert.equal("key table hidden label", texts(run:globals(), "name"))
      assert.equal("entry body dead done", texts(v.i:func():blocks(), "name"))
      assert.equal("body done done", texts(v.entry:successors(), "name"))
      assert.equal(3, #v.body:predecessors())
      assert.equal("entry body dead", texts(v.i:incoming(), "name"))
      assert.equal("0 5", texts(v.entry:terminator():cases(), "const_int"))
      assert.same({ v.next, v.n }, v.again:operands())
      assert.same({ v.result }, v.asked:users())
      assert.equal(3, #run:find("key"):users())
      assert.is_true(v.next:next() == v.again and v.again:previous() == v.next)
      assert.is_true(v.i:previous() == nil and v.i:block() == v.body)
      assert.equal("i32 3 i32 2 i32 poison i32 0", texts(v.turned:elements()))
      assert.equal(run:find("leaf"), run:find("table"):initializer():elements()[1])
      assert.same({ v.v }, v.root:arguments())
    end))
  end)

  it("reads types, constants, flags and places", function()
    assert(inside("loop", function(run, v)
      local pair, vector = v.field:value_type(), v.v:type()
      assert.same({ "struct", 20, 4 }, { pair:class(), pair:size(), pair:alignment() })
      assert.equal("i32 [4 x float]", texts(pair:members()))
      assert.same({ "vector", 4, 32 }, { vector:class(), vector:length(), vector:bits() })
      assert.equal(run:type("float"):vector(4), vector)
      assert.equal("ptr i32", texts(v.i:func():value_type():members()))
      assert.same({ "icmp", "slt", 4 }, { v.again:opcode(), v.again:predicate(), v.v:alignment() })
      assert.equal(0.5, v.half:operand(2):const_float())
      assert.is_nil(v.half:operand(2):const_int())
      assert.equal("AST", v.asked:operand(1):const_string())
      assert.is_true(v.v:is("volatile") and v.root:is("fast") and v.field:is("inbounds"))
      assert.is_false(v.root:is("nsw") or v.half:is("nnan") or v.n:is("volatile"))
      assert.is_true(v.root:calls("llvm.sqrt") and v.root:calls("llvm.sqrt.v4f32"))
      assert.is_false(v.root:calls("llvm.sqrt.f32") or v.n:calls("query"))
      assert.is_nil(v.i:location())
      assert.same({ "sample.c", 10, 1 }, { run:find("leaf"):location() })
      assert.same({ "sample.c", 12, 5 }, { run:find("leaf"):instructions()[2]:location() })
    end))
  end)

  it("matches patterns", function()
    assert(inside("leaf", function(_, v)
      local found = v.more:match { "add", { "mul", "x", 2, flag = "nsw", as = "product" }, "_" }
      assert.same({ x = v.x, product = v.twice }, found)
      assert.same({}, v.more:match { "add", v.twice, -7 })
      assert.is_nil(v.more:match { "add", "x", "x" })
      assert.is_nil(v.more:match { "add", "_", "_", "_" })
      assert.is_nil(v.more:match { "add", { "mul", flag = "nuw" } })
      raises("unknown opcode 'plus'", v.more.match, v.more, { "plus" })
    end))
  end)

  it("builds arithmetic, vectors, memory operations and intrinsics that run", function()
    local f = compile("export uniform int f(uniform int a, uniform int b) { return a / b; }", {
      opcode = "sdiv",
      rewrite = function(run, divide)
        local a, b, i32 = divide:operand(1), divide:operand(2), divide:type()
        local four = i32:vector(4)
        local lanes = run:mul(run:splat(a, four), four:const { 1, 2, 3, 4 })
        lanes = run:shufflevector(run:insertelement(lanes, b, 0), lanes, four:const { 0, 1, 7, 7 })
        local sum = run:intrinsic("llvm.vector.reduce.add", i32, lanes) -- b + 10 * a

        local record = run:struct_type(run:type("i8"), i32:array(2))
        local first = record:const { run:type("i8"):const(1), i32:array(2):const { 5, 1000 } }
        local address = run:gep(record, run:global("record", first), 0, 1, 1)
        run:atomicrmw("add", address, sum)
        local real = run:fmul(run:sitofp(run:load(i32, address), run:type("double")), 0.5)
        local absolute = run:call(run:declare("abs", run:function_type(i32, i32)), b)
        return run:select(run:icmp("slt", b, 0), absolute, run:fptosi(real, i32))
      end,
    }).f
    assert.equal(512, f(2, 4))
    assert.equal(524, f(2, 4))
    assert.equal(9, f(2, -9))
  end)

  it("builds branches and phis, and visits each instruction once across splits", function()
    local visits = 0
    local source = "export uniform int f(uniform int a, uniform int b) { return a / b + b / a; }"
    local f = compile(source, {
      opcode = "sdiv",
      rewrite = function(run, divide)
        visits = visits + 1
        divide:block():terminator():split()
        local yes, no = run:if_else(divide, run:icmp("ne", divide:operand(2), 0))
        local quotient = run:sdiv(divide:operand(1), divide:operand(2))
        local phi = run:position(divide):phi(divide:type())
        return phi:add_incoming(quotient, yes:block()):add_incoming(-100, no:block())
      end,
    }).f
    assert.same({ 2, 4, -100, -200 }, { visits, f(8, 2), f(8, 0), f(0, 0) })
  end)

  it("defines functions, and does not visit them", function()
    local visits = 0
    local f = compile("export uniform int f(uniform int a) { return a * 3; }", {
      opcode = "mul",
      rewrite = function(run, product)
        visits = visits + 1
        local i32 = product:type()
        local cube = run:declare("cube", run:function_type(i32, i32))
        local x, entry, one = cube:arguments()[1], cube:add_block(), cube:add_block()
        local other = cube:set("internal"):add_block()
        run:position(entry):switch(x, other, 1, one)
        run:position(one):ret(i32:const(-1))
        run:position(other):ret(run:mul(x, run:mul(x, x)))
        return run:position(product):call(cube, product:operand(1))
      end,
    }).f
    assert.same({ 1, 64, -1 }, { visits, f(4), f(1) })
  end)

  it("edits operands, names and flags, and wraps a value", function()
    local ir = assert(inside("leaf", function(run, v)
      v.twice:set_operand(2, 9):set("nsw", false):set("nuw"):set_name("nine")
      v.twice:replace_uses(run:position(v.more):freeze(v.twice):set_name("frozen"))
      run:call(run:find("printf"), run:string("%d"), v.x)
    end))
    assert.matches("%nine = mul nuw i32 %x, 9", ir, 1, true)
    assert.matches("%frozen = freeze i32 %nine", ir, 1, true)
    assert.matches("%more = add i32 %frozen, -7", ir, 1, true)
    assert.matches("@printf(ptr @.str, i32 %x), !dbg", ir, 1, true)
  end)

  it("erases blocks, edges and functions", function()
    local ir = assert(inside("loop", function(run, v)
      v.dead:erase()
      local switch = v.entry:terminator()
      run:position(switch)
      switch:erase()
      run:br(v.body)
      v.result:remove_incoming(v.entry):remove_incoming(v.entry)
      assert.equal("entry body", texts(v.i:incoming(), "name"))
      v.asked:erase()
      run:find("label"):erase()
      run:find("jumps"):erase()
      run:find("query"):erase()
      assert.is_nil(run:find("query"))
    end))
    assert.matches("%result = phi i32 [ %next, %body ]\n", ir, 1, true)
    assert.is_nil(ir:find("dead") or ir:find("@query") or ir:find("@jumps"))
  end)

  it("is told whether it changed anything", function()
    local module <close> = assert(heddle.module { ir = SAMPLE })
    local pass = heddle.pass {
      name = "drop-nsw",
      opcode = "mul",
      rewrite = function(_, product)
        return product:set("nsw", false)
      end,
    }
    assert(module:run(function(p)
      assert.same({ true, false }, { p:run(pass), (p:run(pass)) })
    end))
  end)

  it("reads its settings and the target, and reports at a line", function()
    local pass = {
      settings = { word = "few", limit = 1 },
      opcode = "mul",
      rewrite = function(run, product)
        run:warn(product, run.settings.word .. run.settings.limit)
        run:note(product:func(), ("%s %d"):format(run:has("sse2"), run.target.width % 4))
        run:fail(nil, "%s")
      end,
    }
    assert.same(
      { nil, "sample.c:11:3: warning: few7\nsample.c:10:1: note: true 0\nerror: %s" },
      { apply(pass, { limit = 7 }) }
    )
    raises("mine has no field 'limt'", apply, pass, { limt = 7 })
    raises("mine.limit must be a number", apply, pass, { limit = "7" })
  end)

  it("must be well formed", function()
    raises("one of rewrite, run_function and run", heddle.pass, { name = "a" })
    raises("one of rewrite", heddle.pass, { name = "a", run = print, rewrite = print })
    raises("unknown opcode 'cal'", heddle.pass, { name = "a", opcode = "cal", rewrite = print })
    raises("only goes with rewrite", heddle.pass, { name = "a", opcode = "call", run = print })
    raises("pass.name must be a string", heddle.pass, { run = print })
    raises("must return a value or nil, got string", apply, { rewrite = tostring })
  end)
end)

describe("a faulty pass", function()
  it("is refused wrong kinds, types and indices, and the module stays as it was", function()
    local ir = inside("loop", function(run, v)
      local i32, float = run:type("i32"), run:type("float")
      raises("the builder has no position", run.add, run, v.n, v.n)
      run:position(v.next)
      for _, case in ipairs {
        { "expected instruction or constant, got block", v.body, "operand", 1 },
        { "expected type, got argument", v.n, "vector", 4 },
        { "expected value, got type", run, "add", i32, i32 },
        { "no such operand", v.next, "operand", 0 },
        { "no such operand", v.next, "operand", 3 },
        { "expected i32, got ptr", run, "add", v.n, v.p },
        { "expected integers, got <4 x float>", run, "add", v.v, v.v },
        { "expected 2 operands, got 1", run, "add", v.n },
        { "this cast", run, "zext", v.n, run:type("i8") },
        { "icmp has no 'less'", run, "icmp", "less", v.n, v.n },
        { "constant integer below 2", run, "gep", v.field:value_type(), v.p, 0, 2 },
        { "a struct's index is fixed", v.field, "set_operand", 3, 7 },
        { "constant integer below 8", run, "shufflevector", v.v, v.v, i32:vector(2):const(8) },
        { "expected 1 arguments, got 0", run, "call", run:find("leaf") },
        { "not an intrinsic", run, "intrinsic", "llvm.nothing", i32 },
        { "signature of llvm.sqrt.i32", run, "intrinsic", "llvm.sqrt", i32, v.n },
        { "of another function", run, "freeze", run:find("leaf"):arguments()[1] },
        { "a type of data", run, "load", run:find("hidden"):value_type(), v.p },
        { "erase the old one first", run, "br", v.done },
        { "256 does not fit in i8", run:type("i8"), "const", 256 },
        { "expected 4 elements, got 1", float:vector(4), "const", { 1 } },
        { "does not apply", v.half, "set", "nsw" },
        { "unknown flag 'quick'", v.half, "is", "quick" },
        { "power of two", v.v, "set_alignment", 3 },
        { "the name 'second' is taken", run, "global", "second", i32 },
        { "instruction is still used", v.next, "erase" },
        { "block is still used", v.done, "erase" },
        { "function is still used", run:find("leaf"), "erase" },
        { "entry block must stay", v.entry, "erase" },
        { "used by a constant", run:find("key"), "replace_uses", run:find("table") },
        { "split at a phi", v.i, "split" },
      } do
        raises(case[1], case[2][case[3]], case[2], table.unpack(case, 4))
      end
    end)
    assert.equal(apply { run = function() end }, ir)
  end)

  it("cannot make a type or a constant that doubles without end", function()
    assert(inside("leaf", function(run, v)
      local function double(part, join)
        for _ = 1, 100 do
          part = join(run, part, part)
        end
      end
      run:position(v.more)
      raises("too large", double, run:type("i8"), run.struct_type)
      raises("too large", double, run:ptrtoint(run:find("key"), run:type("i64")), run.add)
      raises("too large", v.x:type().array, v.x:type(), -1)
    end))
  end)

  it("may erase what the driver is about to visit", function()
    local visited = {}
    assert(apply {
      rewrite = function(run, instruction)
        visited[#visited + 1] = instruction:opcode()
        if instruction:name() == "twice" then
          local more = instruction:next()
          more:replace(instruction)
          raises("stale handle: it was erased", more.opcode, more)
          assert.same({ false, "stale handle" }, { more:exists(), tostring(more) })
        elseif instruction:name() == "asked" then
          run:find("label"):erase()
          run:find("jumps"):erase()
          instruction:func():erase()
        end
      end,
    })
    assert.same({ "mul", "ret", "call" }, visited)
  end)

  it("cannot use handles of an earlier pass, or of another or a closed module", function()
    local kept, old_run
    local module = assert(heddle.module { ir = SAMPLE })
    assert(module:run(pipeline_of {
      run = function(run)
        old_run, kept = run, run:find("leaf")
        assert(inside("loop", function(other, v)
          raises("of another module", other.position(other, v.next).call, other, kept, v.n)
        end))
      end,
    }))
    assert(module:run(pipeline_of {
      run = function(run)
        raises("its pass has ended", kept.name, kept)
        raises("its pass has ended", run.warn, run, kept, "")
      end,
    }))
    module:close()
    collectgarbage()
    raises("its pass has ended", kept.blocks, kept)
    raises("its pass has ended", old_run.functions, old_run)
  end)

  it("raises its error with a traceback, once the core has unwound", function()
    local module <close> = assert(heddle.module { ir = SAMPLE })
    local calls = 0
    local function go_wrong()
      calls = calls + 1
      error("no good")
    end
    local _, message = pcall(module.run, module, pipeline_of { rewrite = go_wrong })
    assert.matches("passes_spec.lua:%d+: no good\nstack traceback:.*passes_spec.lua", message)
    assert.equal(1, calls)
    assert.matches("a pass failed on it", tostring(select(2, module:emit("ir"))))

    local object = {}
    local function throw()
      error(object)
    end
    assert.equal(object, select(2, pcall(apply, { run = throw })))
    local function recurse()
      return 1 + recurse()
    end
    raises("stack overflow", apply, { run = recurse })
  end)

  it("cannot yield, but runs in a coroutine and can use its own", function()
    local yields = { run_function = coroutine.yield }
    raises("cannot yield in a compile that a child process takes", coroutine.wrap(apply), yields)
    local trusted <close> = assert(heddle.module { ir = SAMPLE, isolate = false })
    raises("attempt to yield", coroutine.wrap(trusted.run), trusted, pipeline_of(yields))
    local count
    assert(coroutine.wrap(apply) {
      run = function(run)
        count = #coroutine.wrap(run.globals)(run)
      end,
    })
    assert.equal(4, count)
  end)

  it("cannot re-enter or close its module", function()
    local module <close> = assert(heddle.module { ir = SAMPLE })
    assert(module:clone())
    assert(module:run(function(p)
      p:run(heddle.pass {
        name = "meddler",
        run = function()
          raises("while a step runs", module.close, module)
          raises("while a step runs", module.emit, module, "ir")
          raises("while a pass runs", p.llvm, p, "dce")
          raises("while a pass runs", p.run, p, "reflect")
          collectgarbage() -- which finds the clone
        end,
      })
    end))
    assert(module:emit("ir"))
  end)

  it("is blamed by name for invalid IR", function()
    local function blamed(part, body)
      local ir, text = inside("loop", body)
      assert.is_nil(ir)
      assert.matches("^error: pass 'mine' left invalid IR: .*" .. part, text)
    end
    blamed("does not dominate", function(_, v)
      v.field:set_operand(2, v.next)
    end)
    blamed("no terminator in function 'loop'", function(_, v)
      v.done:terminator():erase()
    end)
    blamed("entry for an erased block", function(_, v)
      v.result:add_incoming(0, v.dead)
      v.dead:erase()
    end)
    assert.equal(
      "error: pass 'mine': expected i32, got float",
      select(
        2,
        apply {
          opcode = "mul",
          rewrite = function(run)
            return run:type("float"):zero()
          end,
        }
      )
    )
  end)
end)
