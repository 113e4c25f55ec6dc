-- Linking compiled code into the process.
local Workspace = require "spec.support.workspace"
local built = require "spec.support.built"
local heddle = require "heddle"

describe("a host in C", function()
  local workspace = Workspace.new()

  for _, check in ipairs {
    { "symbols", "supplies functions and variables at any address" },
    { "jobs", "runs one image's tasks on the pool, or on job systems of its own" },
    { "task-calls", "supplies all three of ISPC's task functions, or none" },
    { "unwinding", "unwinds through a kernel while it is loaded" },
    { "cycles", "loads and unloads on eight threads, and keeps no memory or writable code" },
    { "chain", "releases a long chain of programs on a small stack" },
  } do
    it(check[2], function()
      assert.equal("", workspace:succeeds("jit-host " .. check[1]))
    end)
  end

  it("ships a kernel with the runtime library and libm, and no LLVM or Lua", function()
    workspace:write(
      "k.ispc",
      [[
      task void fill(uniform double x[], uniform int n) {
        uniform float16 *uniform half = uniform new uniform float16[n];
        foreach (i = 0 ... n) half[i] = pow(2.0d, x[i]) + sin((float)x[i] - i);
        foreach (i = 0 ... n) x[i] = half[i];
        delete half;
      }
      export void run(uniform double x[], uniform int n) {
        assert(n > 0);
        launch fill(x, n);
        sync;
        print("% %\n", (uniform int)x[1], (uniform int)x[3]);
      }]]
    )
    workspace:write("main.c", '#include "k.h"\nint main(void) { run((double[]){0, 1, 2, 3}, 4); }')
    local runtime = ("'%s/lib/libheddle-runtime.a'"):format(workspace.build)
    for _, flags in ipairs { "--target=sse2", "--math-lib=system" } do
      local output = workspace:succeeds(([[
        heddle k.ispc --woff %s -o k.o -h k.h && cc %s main.c k.o %s -lm && ./a.out && nm a.out
        readelf -d a.out]]):format(flags, built.link_flags, runtime))
      assert.matches("^2 8\n", output)
      for _, absent in ipairs { "LLVM", "lua", "libheddle", "stdc++" } do
        assert.is_nil(output:find(absent, 1, true))
      end
    end
  end)
end)

describe("the command", function()
  local workspace = Workspace.new()

  it("loads IR whose arithmetic calls libgcc", function()
    workspace:write(
      "wide.lua",
      [=[
      local program = assert(require("heddle").compile { ir = [[
        define i64 @mix(i64 %a, i64 %b) {
          %low = sext i64 %a to i128
          %x = shl i128 %low, 64
          %y = sext i64 %b to i128
          %q = sdiv i128 %x, %y
          %real = sitofp i128 %q to double
          %quad = fpext double %real to fp128
          %twice = fadd fp128 %quad, %quad
          %whole = fptoui fp128 %twice to i128
          %r = urem i128 %whole, %y
          %sum = add i128 %r, %q
          %result = trunc i128 %sum to i64
          ret i64 %result
        }]] })
      print(program.exports.mix(3, 1 << 60))]=]
    )
    assert.equal("144\n", workspace:succeeds "heddle run wide.lua")
  end)
end)

describe("IR with bfloat", function()
  it("rounds once, to the nearest or even", function()
    local narrow = [[
      define zeroext i16 @from_T(T %x) {
        %narrow = fptrunc T %x to bfloat
        %bits = bitcast bfloat %narrow to i16
        ret i16 %bits
      }]]
    local ir = narrow:gsub("T", "float") .. narrow:gsub("T", "double")
    local exports = assert(heddle.compile { ir = ir, target = "sse2" }).exports
    for value, bits in pairs {
      [1] = 0x3f80,
      [0x1.01p0] = 0x3f80,
      [0x1.03p0] = 0x3f82,
      [-0x1.0101p0] = 0xbf81,
      [0x1.ffp127] = 0x7f80,
      [-math.huge] = 0xff80,
      [0x1p-133] = 1,
    } do
      assert.same({ bits, bits }, { exports.from_float(value), exports.from_double(value) })
    end
    assert.equal(0x3f81, exports.from_double(0x1.0100000001p0))
    assert.equal(0x3f81, exports.from_double(0x1.02ffffffffp0))
    assert.equal(0x7f80, exports.from_double(1e300))
    assert.equal(0x7fc0, exports.from_double(0 / 0) & 0x7fff)
  end)
end)

describe("code that cannot be linked", function()
  for assembly, message in pairs {
    ["movl $get, %eax"] = "'get' is used by code that is not position-independent",
    ["movl stdout(%rip), %eax"] = "'stdout' may be more than 2 GiB",
    [".type pick, @gnu_indirect_function; pick: ret"] = "'pick' is an indirect function",
    [".section .both, \\22awx\\22; ret"] = "'.both' is both writable and executable",
    [".comm vast, 0x10000000000"] = "over 2 GiB",
  } do
    it("is refused: " .. message, function()
      local ir = ('module asm "%s"\ndefine i32 @get() { ret i32 1 }'):format(assembly)
      local program, problem = heddle.compile { ir = ir }
      assert.is_nil(program)
      assert.matches(message, tostring(problem), 1, true)
    end)
  end
end)

describe("the option symbols", function()
  local USER = [[
    extern "C" uniform int next_number();
    export uniform int two(uniform int k) { return next_number() + k * next_number(); }]]

  local function counter()
    return assert(heddle.compile {
      source = [[
        uniform int count = 0;
        export uniform int next_number() { return ++count; }
        export void *uniform place() { return &count; }]],
    })
  end

  it("calls another program's export, which outlives that program's handle", function()
    local provider = counter()
    local symbols = { next_number = provider.exports.next_number }
    local user <close> = assert(heddle.compile { source = USER, symbols = symbols })
    local variant = assert(user:specialize { two = { k = 10 } })
    local module <close> = assert(heddle.module { source = USER, symbols = symbols })
    provider:close()
    collectgarbage()
    assert.equal(21, user.exports.two(10))
    assert.equal(43, variant.exports.two(10))
    assert(module:run())
    assert.equal(65, module:load().exports.two(10))
  end)

  it("takes a variable's address, even for IR that expects it nearby", function()
    local provider <close> = counter()
    provider.exports.next_number()
    local user <close> = assert(heddle.compile {
      ir = [[
        @count = external dso_local global i32
        @stdout = external hidden global ptr
        @absent = extern_weak global i32
        @shared = common global i32 0, align 8192
        declare dso_local i32 @abs(i32)
        define i32 @get() {
          %value = load i32, ptr @count
          ret i32 %value
        }
        define ptr @stream() {
          %value = load ptr, ptr @stdout
          ret ptr %value
        }
        define ptr @function() { ret ptr @abs }
        define ptr @nothing() { ret ptr @absent }
        define i64 @common() { ret i64 ptrtoint (ptr @shared to i64) }]],
      symbols = { count = provider.exports.place(), abs = provider.exports.place() },
    })
    assert.equal(1, user.exports.get())
    assert.equal(provider.exports.place(), user.exports["function"]())
    assert.not_equal(heddle.null, user.exports.stream())
    assert.equal(heddle.null, user.exports.nothing())
    assert.equal(0, user.exports.common() % 8192)
  end)

  it("refuses what has no address, and a compile that loads nothing", function()
    local closed = counter()
    closed:close()
    for value, message in pairs {
      [print] = "must be a light userdata or an export, not a function",
      [4096] = "must be a light userdata or an export, not a number",
      [heddle.null] = "cannot be null",
      [closed.exports.next_number] = "is an export of a closed program",
    } do
      assert.error_matches(function()
        heddle.compile { source = USER, symbols = { next_number = value } }
      end, "options.symbols.next_number " .. message, 1, true)
    end
    assert.error_matches(function()
      heddle.translate { source = USER, emit = "object", symbols = {} }
    end, "options.symbols")
  end)
end)
