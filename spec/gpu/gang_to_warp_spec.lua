-- gang-to-warp. Threads take random turns in the simulation, so a missing barrier shows there.
local count = require "spec.support.count"
local heddle = require "heddle"
local kernel = require "spec.support.kernel"
local ptxas = require "spec.support.ptxas"

local SIZE = 256

local PRELUDE = [[
#define i programIndex
struct Mixed { int8 small[3]; double wide; uniform int shared; };
struct Pair { int16 low; int64 high; };
static uniform int total;
static varying int each;
static const uniform int primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
static noinline int peek(const uniform int *uniform from, int at) { return from[at]; }
static noinline void poke(uniform int *uniform to, int at, int value) { to[at] = value; }
static noinline void bump(uniform int &count, int &value) { count++; value += count; }
static int twice(int x) { return 2 * x; }
static int neighbour(int x) { uniform int row[32]; row[i] = x; return row[(i + 1) & 31]; }
static int descend(uniform int depth, int x) {
  uniform int row[32];
  row[i] = x;
  return depth ? descend(depth - 1, x + 1) + row[31 - i] : 0;
}
]]

-- Each is an export's body. `a` and `b` start as random numbers below 100, and `n` is 5.
-- stylua: ignore
local CASES = {
  { "reads what a neighbour stored", "a[i] = b[i]; b[i + 32] = a[i + 1];" },
  { "overwrites only what has been read", "int x = a[i + 1]; a[i] = x;" },
  { "keeps the order of two lanes' stores", "a[i] = 1; a[i + 1] = 2 + i;" },
  { "orders bytes with the words that hold them",
    "a[i] = b[i]; b[i] = ((uniform int8 *uniform)a)[i];" },
  { "orders accesses at unknown indices", "a[(i * n) & 31] = i; b[i] = a[b[i] & 31];" },
  { "orders accesses at an index that wraps",
    "uint8 k = 16 * n + i * 8; a[k] = i; b[i] = a[(uint8)(k + 8)];" },
  { "updates a uniform place once", "for (uniform int k = 0; k < n; k++) a[0] += a[1] + k;" },
  { "shows a uniform store to all lanes", "a[n] = 7; b[i] = a[i]; a[i] = i; b[i] += a[n];" },
  { "orders one iteration with the next", "for (uniform int k = 0; k < n; k++) a[k + i] += k;" },
  { "orders iterations a gang apart", "foreach (k = 0 ... 30 * n) a[k + 33] = a[k] + 1;" },
  { "orders a counter's steps past a lane's record",
    "for (uniform int c = 0; c < 4; c++) a[3 * i + c] = c + i;" },
  { "orders a loop with what follows it",
    "uniform int c; for (c = 0; c < 3; c++) a[3 * i + c] = i; b[i] = a[3 * i + c];" },
  { "orders both sides of a branch", "if (n > 3) a[i] = i; else b[i] = 0; b[i + 32] = a[31 - i];" },
  { "orders calls with their callers",
    "a[i] = i; int x = peek(a, 31 - i); poke(a, i, x); b[i] = a[i + 1];" },
  { "orders through a pointer that may be either",
    "uniform int *uniform p = n > 3 ? a : b; p[i] = i; b[i + 32] = a[31 - i];" },
  { "orders packed stores and loads",
    "int x = 0; if (b[i] & 1) { packed_store_active(a, i); packed_load_active(a + 1, &x); \z
     } b[i] = x + a[i];" },
  { "orders global variables",
    "total = n; each = i + total; total++; a[i] = ((uniform int *uniform)&each)[31 - i] + total;" },
  { "gives one address one lane's value",
    "int at = n + a[i] / 100; if (i < 20) a[at] = 200 + i; \z
     b[i] = reduce_equal(a[at]) && a[at] / 20 == 10; a[n] = 0;" },
  { "copies and fills as one gang",
    "memcpy(a, b, 50 * n + 1); memset(b, a[2], 41 * n); a[200 + i] = b[31 - i];" },
  { "moves overlapping bytes both ways",
    "memmove(a + 1, a, 101 * n); memmove(b, b + 2, 101 * n);" },

  { "keeps a varying array at varying indices",
    "int v[8]; for (uniform int k = 0; k < 8; k++) v[k] = a[i + k]; v[b[i] & 7] = -1; \z
     a[i] = v[i & 7] + v[n];" },
  { "keeps a struct of several widths",
    "Pair p[4]; for (uniform int k = 0; k < 4; k++) { p[k].low = a[i + k]; \z
     p[k].high = b[i + k]; } a[i] = p[i & 3].low - p[n & 3].high;" },
  { "keeps a struct of both rates",
    "Mixed m[2]; for (uniform int k = 0; k < 2; k++) { m[k].small[n - 4] = i; m[k].wide = b[i]; \z
     m[k].shared = k; } a[i] = m[i & 1].small[1] + m[n & 1].wide + m[n & 1].shared;" },
  { "shows varying data in gang layout",
    "int v[2] = {a[i], b[i]}; a[i] = ((uniform int *uniform)v)[(i * n) & 63];" },
  { "shows varying data at another width",
    "int v[2] = {a[i], b[i]}; a[i] = *(varying int64 *uniform)&v[n - 5] >> 32;" },
  { "keeps a uniform array that lanes read",
    "uniform int u[8]; for (uniform int k = 0; k < 8; k++) u[k] = a[k]; \z
     b[i] = u[b[i] & 7] + primes[i & 7];" },
  { "keeps a uniform array that lanes write", "a[i] = neighbour(neighbour(b[i]));" },
  { "keeps a large array", "uniform int u[50000]; u[i * 1500] = b[i]; a[i] = u[(31 - i) * 1500];" },
  { "passes locals by reference",
    "uniform int count = n; int x = b[i]; if (x & 1) bump(count, x); bump(count, x); \z
     a[i] = x + count;" },
  { "recurses with a frame of the warp's", "a[i] = descend(n, b[i]);" },
  { "calls through pointers",
    "int (*f)(int) = twice; if (b[i] < 200) f = neighbour; \z
     int (*uniform g)(int) = n ? twice : neighbour; a[i] = g(f(b[i]));" },

  { "lets lanes leave a loop alone",
    "int x = b[i], k = 0; while (x > 3) { if (x == 50) break; x = x * 2 / 3; k++; \z
     } a[i] = 100 * x + k;" },
  { "counts a varying loop's turns in a uniform",
    "uniform int turns = 0; for (int x = b[i]; x > 0; x -= 9) turns++; a[i] = turns;" },
  { "sets a uniform under a varying branch",
    "uniform int u = 0; if (b[i] > 50) { a[i + 32] = 1; u = a[200]; } a[i] = u;" },
  { "stores a uniform while the first lane idles", "if (i > 3) { a[i + 32] = 1; b[0] = 9; }" },
  { "reads idle lanes in a varying loop",
    "int x = b[i]; for (int k = 0; k < i; k += 8) x += rotate(x, 1); a[i] = x;" },
  { "wakes idle lanes for unmasked code",
    "int x = 0; if (b[i] > 50) { a[i + 32] = 1; unmasked { x = b[i]; } } a[i] = x;" },
  { "keeps an array that outlives a branch",
    "uniform int u[4] = {0}; for (uniform int k = 0; k < n; \z
     k++) if (b[i + k] > 50) { u[k & 3] += k; a[i] += u[(k + 1) & 3]; }" },
  { "hands one varying loop's result to the next",
    "int x = b[i], k = i & 3; do { x += b[i + k]; } while (--k > 0); for (uniform int c = 0; \z
     c < n; c++) { if (b[i + c] > 9) { b[i + 64] = c; k = x; } } a[i] = k;" },
  { "carries a sum past a partial gang",
    "int sum = 0; foreach (y = 0 ... 3, x = 0 ... 9 * n) sum += b[y + x]; a[i] = sum;" },
}

local function inputs()
  local random, a, b = kernel.random(3), {}, {}
  for k = 1, SIZE do
    a[k], b[k] = random(0, 99), random(0, 99)
  end
  return kernel.buffer("int", a), kernel.buffer("int", b)
end

local function outcome(export, ...)
  local a, b = inputs()
  export(a, b, 5, ...)
  return { a:totable(), b:totable() }
end

local function export(name, body)
  return ("export void %s(uniform int a[], uniform int b[], uniform int n) { %s }\n"):format(
    name,
    body
  )
end

local function ptx(source, options)
  options = options or {}
  options.target = options.target or "nvptx"
  return (kernel.translate(source, "assembly", options))
end

describe("a warp", function()
  local source, expected = { PRELUDE }, {}
  for number, case in ipairs(CASES) do
    source[number + 1] = export("case" .. number, case[2])
  end
  source = table.concat(source)

  lazy_setup(function()
    local cpu <close> = kernel.compile(source, { target = "host", width = 32, pipeline = "debug" })
    for number in ipairs(CASES) do
      expected[number] = outcome(cpu.exports["case" .. number])
    end
  end)

  kernel.each_gpu_gang(function(gang)
    local exports = gang:load(source)
    for number, case in ipairs(CASES) do
      it(case[1], function()
        for _ = 1, 3 do
          assert.same(expected[number], outcome(exports["case" .. number]))
        end
      end)
    end
  end)
end)

describe("a warp's stack", function()
  local source = PRELUDE .. export("f", "a[i] = descend(n, 0);")

  it("traps when recursion uses it up", function()
    local passes = { ["gang-to-warp"] = { recursion_bytes = 1024 } }
    local program <close> =
      kernel.compile(source, { target = { extends = "nvptx-sim", passes = passes } })
    local a, b = inputs()
    program.exports.f(a, b, 8)
    assert.equal(28, a[1])
    assert.error_matches(function()
      program.exports.f(a, b, 9)
    end, "trap")
  end)

  it("is in shared memory while it is small", function()
    assert.matches("st.shared", ptx(PRELUDE .. export("f", "a[i] = neighbour(b[i]);")), 1, true)
    assert.not_matches(".shared", ptx(source), 1, true)
  end)
end)

describe("gang-to-warp", function()
  it("refuses what a GPU cannot run, at its line", function()
    kernel.check_diagnostics(
      [[
      extern "C" uniform int rand();
      extern uniform int elsewhere;
      int in_another_file(int x);
      export void f(uniform int a[]) {
        a[0] = rand(); // error: 'rand' is not defined
        a[1] = elsewhere; // error: 'elsewhere' is not defined
        a[programIndex] += in_another_file(1); // error: 'in_another_file' is not defined
      }]],
      { target = "nvptx" }
    )
    kernel.check_diagnostics(
      [[
      export void f(uniform int a[]) { // error: more than the 64 MiB
        uniform int huge[20000000];
        huge[a[programIndex] ] = 1;
        a[0] = huge[a[1] ];
      }]],
      { target = "nvptx" }
    )
  end)

  it("needs no barrier where each lane keeps to its own bytes", function()
    for _, body in ipairs {
      "a[i] += b[i + 1]; a[i] *= 2;",
      "a[2 * i] = b[b[i]]; a[2 * i + 1] += 1;",
      "for (uniform int c = 0; c < 3; c++) a[4 * i + c] += b[c]; a[4 * i + 3] = 0;",
      "for (uniform int k = 0; k < n; k += 32) a[k + i] += b[k + i + 1];",
      "a[0] = 1; a[n] = 2;",
    } do
      local text = ptx(PRELUDE .. export("f", body))
      assert.equal(0, count(text, "bar%.warp"), body)
    end
  end)

  it("reads what nothing writes through the read-only cache", function()
    local text = ptx(PRELUDE .. export("f", "a[i] = b[i]; a[i + 1] += b[i + 1] + b[n];"))
    assert.equal(3, count(text, "ld%.global%.nc"))
  end)

  it("votes in a varying loop only when told not to diverge", function()
    local source = PRELUDE .. export("f", "int x = b[i]; while (x > n) x = x / 3; a[i] = x;")
    local passes = { ["gang-to-warp"] = { diverge = false } }
    assert.equal(0, count(ptx(source), "vote"))
    assert.is_true(
      count(ptx(source, { target = { extends = "nvptx", passes = passes } }), "vote") > 0
    )
  end)

  it("keeps private arrays out of shared memory", function()
    for number = 21, 22 do
      local text = ptx(PRELUDE .. export("f", CASES[number][2]))
      assert.equal(0, count(text, "%.shared"), CASES[number][1])
    end
  end)

  it("packs whole elements", function()
    local text = ptx(PRELUDE .. export("f", "if (b[i]) packed_store_active(a, i);"))
    assert.equal(1, count(text, "st%.global"))
  end)

  it("reduces in one instruction where the GPU has it", function()
    local source = [[
      export uniform int f(uniform int8 a[]) { return reduce_min(a[programIndex]); }]]
    assert.equal(5, count(ptx(source, { cpu = "sm_75" }), "shfl"))
    assert.equal(1, count(ptx(source, { cpu = "sm_80" }), "redux"))
    local a = kernel.buffer("int8", 32)
    a[7], a[9] = -5, 100
    local program <close> = kernel.compile(source, { target = "nvptx-sim", cpu = "sm_80" })
    assert.equal(-5, program.exports.f(a))
  end)

  it("takes a small struct as one parameter", function()
    local text = ptx [[
      struct Three { float x, y; int16 z; };
      export void f(uniform bool on, uniform Three t, uniform float a[]) { if (on) a[t.z] = t.y; }]]
    assert.matches(".param .u8 f_param_0", text, 1, true)
    assert.matches(".b8 f_param_1[12]", text, 1, true)
    assert.equal(4, count(text:match("%.entry f%b()"), "%.param"))
  end)
end)

describe("gang-to-warp on forms that LLVM makes", function()
  local function vector(type, value_of, lanes)
    local elements = {}
    for lane = 0, (lanes or 32) - 1 do
      elements[lane + 1] = type .. " " .. value_of(lane)
    end
    return "<" .. table.concat(elements, ", ") .. ">"
  end
  local function ints(value_of, lanes)
    return vector("i32", value_of, lanes)
  end
  local function add(value_of)
    return "%r = add V %x, " .. ints(value_of)
  end
  local function shuffle(value_of)
    return "%r = shufflevector V %x, V %y, V " .. ints(value_of)
  end
  local SPLAT = "\n%t = insertelement V poison, i32 %s, i32 0\n"
    .. "%r = shufflevector V %t, V poison, V zeroinitializer"

  -- Each makes %r from the vectors %x and %y, and the mask %m.
  -- stylua: ignore
  local FORMS = {
    { "a ramp", add(function(k) return 7 - 3 * k end) },
    { "a rotation", add(function(k) return (k + 5) % 32 end) },
    { "a tile", add(function(k) return k % 8 + k // 8 * 100 end) },
    { "two numbers", add(function(k) return k % 3 == 0 and 4 or -9 end) },
    { "a table", add(function(k) return k * k end) },
    { "floats",
      "%f = sitofp V %x to <32 x float>\n%g = fmul <32 x float> %f, "
      .. vector("float", function(k) return k - 4 .. ".0" end)
      .. "\n%h = fmul <32 x float> %g, " .. vector("float", function(k) return k .. ".5" end)
      .. "\n%r = fptosi <32 x float> %h to V" },
    { "a constant mask",
      "%r = select <32 x i1> " .. vector("i1", function(k) return tostring(k % 5 < 2) end)
      .. ", V %x, V %y" },
    { "an interleaving", shuffle(function(k) return k // 2 + k % 2 * 32 end) },
    { "a blend", shuffle(function(k) return k + k % 2 * 32 end) },
    { "one lane in all", shuffle(function() return 41 end) },
    { "bits as a mask",
      "%i = bitcast <32 x i1> %m to i32\n%j = lshr i32 %i, 3\n%k = bitcast i32 %j to <32 x i1>\n\z
       %r = select <32 x i1> %k, V %x, V %y" },
    { "a mask in memory",
      "store <32 x i1> %m, ptr %b\n%k = load <32 x i1>, ptr %b\n%r = sext <32 x i1> %k to V" },
    { "halves",
      "%h = bitcast V %x to <64 x i16>\n\z
       %k = shufflevector <64 x i16> %h, <64 x i16> poison, V "
      .. ints(function(k) return 63 - k end) .. "\n%r = zext <32 x i16> %k to V" },
    { "a shorter vector",
      "%h = shufflevector V %x, V %y, <4 x i32> " .. ints(function(k) return 20 * k end, 4)
      .. "\n%s = call i32 @llvm.vector.reduce.add(<4 x i32> %h)" .. SPLAT },
    { "a product",
      "%o = or V %x, splat (i32 1)\n%s = call i32 @llvm.vector.reduce.mul(V %o)" .. SPLAT },
    { "a sum in order",
      "%f = sitofp V %x to <32 x float>\n\z
       %g = call float @llvm.vector.reduce.fadd(float 0x4190000000000000, <32 x float> %f)\n\z
       %s = fptosi float %g to i32" .. SPLAT },
    { "a struct of vectors",
      "%p = call {V, <32 x i1>} @llvm.usub.with.overflow(V %x, V %y)\n\z
       %d = extractvalue {V, <32 x i1>} %p, 0\n%c = extractvalue {V, <32 x i1>} %p, 1\n\z
       %r = select <32 x i1> %c, V %y, V %d" },
    { "a filled local",
      "call void @llvm.memset(ptr %v, i8 1, i64 256, i1 0)\n\z
       %e = getelementptr V, ptr %v, i32 1\nstore V %x, ptr %e\n%z = and i32 %n, 2\n\z
       %q = getelementptr V, ptr %v, i32 %z\n%r = load V, ptr %q" },
  }

  local function function_of(number)
    local text = ([[
      define void @f%d(ptr noalias %%a, ptr noalias %%b, i32 %%n) "heddle-export" {
        %%v = alloca [2 x V]
        %%x = load V, ptr %%a, align 4
        %%y = load V, ptr %%b, align 4
        %%m = icmp slt V %%x, %%y
        %s
        store V %%r, ptr %%a, align 4
        ret void
      }
    ]]):format(number, FORMS[number][2])
    return (text:gsub("%f[%w]V%f[%W]", "<32 x i32>"))
  end

  local function lower(p)
    p:run("gang-to-warp")
  end

  for number, form in ipairs(FORMS) do
    it("gives what a CPU does for " .. form[1], function()
      local ir, name = function_of(number), "f" .. number
      local cpu <close> = kernel.compile(nil, { ir = ir, pipeline = function() end })
      local options = { ir = ir, target = "nvptx-sim", pipeline = lower }
      local gpu <close> = kernel.compile(nil, options)
      local workspace = kernel.buffer("int", 16)
      assert.same(outcome(cpu.exports[name]), outcome(gpu.exports[name], workspace))
      if ptxas.is_installed and number % 6 == 0 then
        ptxas.check(ptx(nil, options))
      end
    end)
  end

  it("turns a signature's vectors into scalars", function()
    local text = assert(heddle.translate {
      ir = "define <32 x float> @f(<32 x float> %x, i32 %u, <32 x i1> %m) { ret <32 x float> %x }",
      target = "nvptx",
      pipeline = lower,
      emit = "ir",
    })
    assert.matches("define float @f%(float %%%w+, i32 %%%w+, i1 %%%w+%)", text)
  end)
end)
