-- What starved_host.c runs. Each scenario raises if a step fails or a result is wrong.
local name, folder, compile_in_c = ...

local SOURCE = [[
  #define TWICE(x) (2 * (x))
  struct Point { float x, y; };
  export uniform Point mirror(uniform Point p) { p.x = -p.x; return p; }
  export uniform int f() { return TWICE(abs((uniform int)-21)); }
  export void fill(uniform int x[], uniform int k) { foreach (i = 0 ... 3) x[i] = i * k; }]]
local SMALL = "export uniform int f() { return 42; }"
local IR = [[
  @key = private constant [2 x i8] c"K\00"
  declare i32 @__nvvm_reflect(ptr)
  define i32 @f(i32 %x) {
    %k = call i32 @__nvvm_reflect(ptr @key)
    %r = mul i32 %x, %k
    ret i32 %r
  }]]

-- Lua's auxiliary library makes a metatable for its first long string, and never mends one that it
-- had no memory to finish.
assert(("x"):rep(1 << 16))

local function check(result, diagnostics)
  return result or error(tostring(diagnostics), 0)
end

-- Each of these prepares, with all the memory that it wants, and returns the scenario.
local scenarios = {}

function scenarios.require()
  return function()
    assert(#require("heddle").buffer("float", 2) == 2)
  end
end

function scenarios.c_api()
  return function()
    assert(compile_in_c(SMALL) == 42)
  end
end

function scenarios.compile(heddle)
  return function()
    local program <close> = check(heddle.compile {
      source = '#include "a.h"',
      read_file = { ["a.h"] = SOURCE },
    })
    assert(program.exports.f() == 42)
  end
end

function scenarios.diagnostics(heddle)
  return function()
    local _, diagnostics = heddle.translate { source = "int f() { return y; }", emit = "header" }
    check(diagnostics[1].line == 1 and #diagnostics == 1, diagnostics)
  end
end

function scenarios.data(heddle)
  local program = check(heddle.compile { source = SOURCE })
  return function()
    local points = heddle.buffer(program:reflection().structs.Point, { { x = 1 }, { y = 2 } })
    points[2] = program.exports.mirror(points[1])
    assert(heddle.totable(points:slice(2))[1].x == -1)
    local x = heddle.frombytes("int", ("\0"):rep(12))
    program.exports.fill(heddle.view("int", x.address, 3, x), 2)
    assert(x:totable()[3] == 4 and #x:tobytes() == 12)
  end
end

function scenarios.pass(heddle)
  return function()
    local pass = heddle.pass {
      name = "add",
      opcode = "mul",
      rewrite = function(run, product)
        return run:add(product:operand(1), product:operand(2))
      end,
    }
    local module <close> = check(heddle.module { ir = IR, reflect = { K = 3 } })
    local copy <close> = check(module:clone())
    check(copy:run(function(p)
      p:run("reflect")
      p:run(pass)
    end))
    assert(check(copy:emit("ir")):find("add i32 %x, 3", 1, true))
  end
end

function scenarios.builder(heddle)
  return function()
    local text = check(heddle.translate {
      emit = "header",
      build = function(k)
        k.export("twice", { { "x", k.array(k.uniform(k.float)) } }, function(x)
          k.foreach(0, 3, function(i)
            x[i] = x[i] * 2
          end)
        end)
      end,
    })
    assert(text:find("twice"))
  end
end

function scenarios.family(heddle)
  return function()
    local family <close> = heddle.family { ir = IR, variants = { K = { 2, 3 } } }
    assert(check(family:pick { K = 3 }).exports.f(2) == 6)
  end
end

function scenarios.cache(heddle)
  local serial = 0
  local unique = os.time() .. os.clock()
  return function()
    serial = serial + 1
    local source = ("%s // %s %d"):format(SMALL, unique, serial)
    for _ = 1, 2 do
      local program <close> = check(heddle.compile { source = source, cache = folder .. "/cache" })
      assert(program.exports.f() == 42)
    end
  end
end

function scenarios.live(heddle)
  return function()
    local live <close> = heddle.live { source = SMALL }
    check(live:wait())
    assert(live.exports.f() == 42)
  end
end

function scenarios.child(heddle)
  return function()
    local program <close> = check(heddle.compile { source = SMALL, isolate = true })
    assert(program.exports.f() == 42)
  end
end

local function poke(heddle, target)
  local program <close> = check(heddle.compile {
    source = "export void poke(uniform float at[], uniform float value) { at[0] = value; }",
    target = target,
  })
  local x = heddle.buffer("float", 1)
  program.exports.poke(x, 3)
  assert(x[1] == 3)
end

function scenarios.gpu(heddle)
  return function()
    local gpu <close> = check(heddle.gpu())
    local x <close>, _ = gpu:buffer("float", { 1, 2 }), gpu:stream()
    assert(x:read()[2] == 2)
    poke(heddle, "nvptx")
  end
end

function scenarios.simulation(heddle)
  return function()
    poke(heddle, "nvptx-sim")
  end
end

return scenarios[name](name ~= "require" and name ~= "c_api" and require "heddle")
