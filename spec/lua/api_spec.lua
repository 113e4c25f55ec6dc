-- The Lua module: options, diagnostics, calls, lifetimes and buffers.
local raises = require "spec.support.raises"
local Workspace = require "spec.support.workspace"
local heddle = require "heddle"
local kernel = require "spec.support.kernel"

local ONE = "export uniform int one() { return 1; }"

describe("the Lua module", function()
  it("compiles, calls and closes a kernel", function()
    local example = [==[
local heddle = require "heddle"

local program, diagnostics = heddle.compile {     -- nil and diagnostics on bad source
  source = [[
    export void scale(uniform float x[], uniform int n, uniform float k) {
      foreach (i = 0 ... n) x[i] *= __nvvm_reflect("DOUBLE") ? 2 * k : k;
    }]],                                          -- or file = "k.ispc"
  target = "host", pipeline = "release", reflect = { DOUBLE = 1 },     -- all optional
}
local x = heddle.buffer("float", { 1, 2, 3 })     -- or a length; indexed from 1
program.exports.scale(x, #x, 0.5)
program:close()                                   -- or <close>, or the collector
]==]
    local x, diagnostics = assert(load(example .. "return x, diagnostics"))()
    assert.same({ 1, 2, 3 }, x:totable())
    assert.equal(0, #diagnostics)
    -- Doubling undoes that factor, so try one that shows the kernel ran.
    x = assert(load(example:gsub("0%.5", "5") .. "return x"))()
    assert.same({ 10, 20, 30 }, x:totable())
  end)

  it("runs the examples of its manual", function()
    local file <close> = assert(io.open("docs/lua.md"))
    local count = 0
    for example in file:read("a"):gmatch("```lua\n(.-)```") do
      assert(load(example))()
      count = count + 1
    end
    assert.is_true(count > 0)
  end)

  describe("as a library", function()
    local workspace = Workspace.new()

    it("exports only its entry point, and brings no Lua", function()
      local library = "'" .. workspace.build .. "/lib/heddle.so'"
      assert.equal("luaopen_heddle\n", workspace:run("nm -Dj --defined-only " .. library).output)
      assert.not_matches("liblua", workspace:run("readelf -d " .. library).output)
    end)
  end)
end)

describe("heddle.compile", function()
  local workspace = Workspace.new()

  it("returns nil and diagnostics for bad source", function()
    local program, diagnostics =
      heddle.compile { source = "export void f() {\n  nope = 1;\n}", name = "bad.ispc" }
    assert.is_nil(program)
    assert.equal(1, #diagnostics)
    local first = diagnostics[1]
    assert.same(
      { "error", "bad.ispc", 2, 3 },
      { first.severity, first.file, first.line, first.column }
    )
    assert.matches("nope", first.message)
    assert.equal("bad.ispc:2:3: error: " .. first.message .. "\n  nope = 1;\n  ^", first.text)
    assert.equal(first.text, tostring(first))
    assert.equal(first.text, tostring(diagnostics))
  end)

  it("returns nil and diagnostics for a missing file", function()
    local program, diagnostics = heddle.compile { file = workspace:path("missing.ispc") }
    assert.is_nil(program)
    assert.matches("missing.ispc", tostring(diagnostics), 1, true)
  end)

  it("returns, hides or fails on warnings", function()
    local source = "#warning careful\n" .. ONE
    local program, diagnostics = heddle.compile { source = source }
    assert.equal(1, program.exports.one())
    assert.equal("warning", diagnostics[1].severity)
    assert.equal(0, #select(2, heddle.compile { source = source, hide_warnings = true }))
    assert.is_nil((heddle.compile { source = source, warnings_are_errors = true }))
  end)

  it("reads a file, with defines and include paths", function()
    workspace:write("include/base.h", "#define BASE 100")
    local file = workspace:write(
      "k.ispc",
      [[#include <base.h>
        #ifdef OFF
        #error false defines nothing
        #endif
        export uniform int sum() { return BASE + N + ON + TWICE(TEXT); }]]
    )
    local program <close> = kernel.compile(nil, {
      file = file,
      include_paths = { workspace:path("include") },
      defines = { N = 20, ON = true, OFF = false, TEXT = "1 + 1", ["TWICE(x)"] = "2 * (x)" },
    })
    assert.equal(125, program.exports.sum())
  end)

  it("keeps every bit of a float in a define", function()
    local text = kernel.translate("X", "preprocessed", { defines = { X = 1 / 3 } })
    assert.equal(1 / 3, tonumber(text:match("0%.%d+")))
  end)

  it("raises on misuse, and names the option", function()
    raises("options must be a table, got nil", heddle.compile)
    raises("either source or file", heddle.compile, {})
    raises("either source or file", heddle.compile, { source = ONE, file = "k.ispc" })
    raises("cannot go with options.file", heddle.compile, { file = "k.ispc", name = "k" })
    for part, options in pairs {
      ["options has no field 'widht'"] = { widht = 8 },
      ["options has no field 'emit'"] = { emit = "ir" },
      ["options.source must be a string, got 5"] = { source = 5 },
      ["options.width must be one of 4, 8, 16, 32, 64, got 7"] = { width = 7 },
      ['options.width must be one of 4, 8, 16, 32, 64, got "8"'] = { width = "8" },
      ["options.name must not hold a zero byte"] = { name = "a\0b" },
      ["options.defines.N must be a string, a number or a boolean"] = { defines = { N = {} } },
      ["a key of options.defines must be a string"] = { defines = { "N=1" } },
      ["options.include_paths must be a table"] = { include_paths = "." },
      ["options.include_paths[1] must be a string"] = { include_paths = { here = "." } },
      ["options.reflect.A must be an integer, got 1.5"] = { reflect = { A = 1.5 } },
      ["options.hide_warnings must be a boolean"] = { hide_warnings = 1 },
      ["options.target must be a name, a path or a table"] = { target = print },
      ["unknown target 'avx22'; did you mean 'avx2'?"] = { target = "avx22" },
      ["unknown target 'arm'; expected one of avx, avx2, "] = { target = "arm" },
      ["unknown pipeline 'fast'"] = { pipeline = "fast" },
      ["pentium9"] = { cpu = "pentium9" },
    } do
      options.source = options.source or ONE
      raises(part, heddle.compile, options)
    end
  end)

  it("blames misuse on the caller's line", function()
    local chunk = load("local heddle = ...\nheddle.compile { sauce = 1 }", "=caller")
    raises("caller:2: options has no field 'sauce'", chunk, heddle)
  end)
end)

describe("heddle.translate", function()
  it("gives each kind of output", function()
    for emit, pattern in pairs {
      object = "^\127ELF",
      bitcode = "^BC",
      assembly = "\none:",
      ir = "define [^\n]*@one%(",
      header = "int32_t one%(",
      preprocessed = "export uniform int one",
    } do
      assert.matches(pattern, (kernel.translate(ONE, emit)))
    end
  end)

  it("needs a known kind", function()
    raises("options.emit must be one of", heddle.translate, { source = ONE })
    raises("options.emit must be one of", heddle.translate, { source = ONE, emit = "exe" })
  end)
end)

describe("an export", function()
  local INTEGERS = {
    int8 = { -128, 127 },
    uint8 = { 0, 255 },
    int16 = { -32768, 32767 },
    uint16 = { 0, 65535 },
    int32 = { -(1 << 31), (1 << 31) - 1 },
    uint32 = { 0, (1 << 32) - 1 },
  }
  local program, exports
  setup(function()
    program = kernel.compile [[
      #define ECHO(T) export uniform T echo_##T(uniform T value) { return value; }
      ECHO(bool) ECHO(int8) ECHO(uint8) ECHO(int16) ECHO(uint16) ECHO(int32) ECHO(uint32)
      ECHO(int64) ECHO(uint64) ECHO(float) ECHO(double)
      struct Point { float x, y, z; };
      static uniform int hidden() { return 0; }
      export void nothing() { hidden(); }
      export uniform double mix(uniform int8 a, uniform float b, uniform int64 c, uniform double d,
                                uniform bool e, uniform int f, uniform int g, uniform int h,
                                uniform int i) {
        return e ? d + a + b + c + f + g + h + i : 0;
      }
      export uniform float first(const uniform float values[]) { return values ? values[0] : -1; }
      export uniform float depth(uniform Point points[]) { return points[0].z; }
      export uniform float corner(uniform float rows[][2]) { return rows[1][1]; }
      export void bump(uniform int &counter) { counter++; }
      export uniform float *uniform second(uniform float values[]) { return values + 1; }
      export uniform bool is_null(void *uniform pointer) { return pointer == NULL; }
      export void follow(uniform float *uniform *uniform pointers) {}
    ]]
    exports = program.exports
  end)
  teardown(function()
    program:close()
  end)

  it("is listed only if the source exports it", function()
    assert.is_nil(exports.hidden)
    assert.equal(0, select("#", exports.nothing()))
  end)

  it("passes each integer type over its range, and no further", function()
    for name, limits in pairs(INTEGERS) do
      local echo, least, most = exports["echo_" .. name], limits[1], limits[2]
      assert.same(limits, { echo(least), echo(most) })
      local expected = ("value): expected an integer from %d to %d, got "):format(least, most)
      raises(expected .. least - 1, echo, least - 1)
      raises(expected .. most + 1, echo, most + 1)
    end
    assert.equal(math.mininteger, exports.echo_int64(math.mininteger))
    assert.equal(-1, exports.echo_uint64(0xffffffffffffffff))
  end)

  it("passes booleans and floats", function()
    assert.same({ true, false }, { exports.echo_bool(true), exports.echo_bool(false) })
    assert.equal(string.unpack("f", string.pack("f", 0.1)), exports.echo_float(0.1))
    assert.equal(0.1, exports.echo_double(0.1))
    assert.equal("integer", math.type(exports.echo_int32(3.0)))
    assert.equal(29.75, exports.mix(-1, 0.5, 4, 0.25, true, 5, 6, 7, 8))
  end)

  it("converts nothing else", function()
    raises("got 1.5", exports.echo_int32, 1.5)
    raises("expected an integer, got 9.2233720368548e+18", exports.echo_int64, 2.0 ^ 63)
    raises("expected a number, got string", exports.echo_float, "1")
    raises("expected a boolean, got 1", exports.echo_bool, 1)
    raises("expected a number, got a buffer", exports.echo_float, heddle.buffer("float", 1))
  end)

  it("counts its arguments", function()
    raises("'echo_float' takes 1 argument, got 0", exports.echo_float)
    raises("'nothing' takes 0 arguments, got 1", exports.nothing, exports)
  end)

  it("takes a buffer of the pointer's element type", function()
    assert.equal(7, exports.first(heddle.buffer("float", { 7 })))
    assert.equal(4, exports.corner(heddle.buffer("float", { 1, 2, 3, 4 })))
    local wrong = heddle.buffer("int", 1)
    raises("bad argument #1 to 'first'", exports.first, wrong)
    raises("values): expected a buffer of float, got a buffer of int32", exports.first, wrong)
    raises("expected a buffer, got table", exports.first, { 1 })
    raises("expected a buffer, got nil", exports.first, nil)
    raises("expected a buffer, got userdata", exports.first, io.stdout)
    raises("expected a buffer of pointer", exports.follow, heddle.buffer("uint64", 1))
  end)

  it("takes any large enough buffer for a struct", function()
    assert.equal(3, exports.depth(heddle.buffer("float", { 1, 2, 3 })))
    assert.equal(6, exports.depth(heddle.frombytes("uint8", string.pack("fff", 4, 5, 6))))
    raises("at least 12 bytes, got 8", exports.depth, heddle.buffer("float", 2))
  end)

  it("writes through a reference, which must have room", function()
    local counter = heddle.buffer("int", { 41 })
    exports.bump(counter)
    assert.equal(42, counter[1])
    raises("at least 4 bytes, got 0", exports.bump, heddle.buffer("int", 0))
    raises("a reference cannot be null", exports.bump, heddle.null)
  end)

  it("takes null, and addresses that a kernel returned", function()
    local values = heddle.buffer("float", { 1, 2 })
    assert.equal(values[2], exports.first(exports.second(values)))
    assert.equal(-1, exports.first(heddle.null))
    assert.same({ true, false }, { exports.is_null(heddle.null), exports.is_null(values) })
  end)
end)

describe("a program", function()
  it("raises once closed, also through an export saved earlier", function()
    local program = kernel.compile(ONE)
    local one = program.exports.one
    program:close()
    program:close()
    raises("cannot call 'one': its program is closed", one)
    raises("cannot call 'one': its program is closed", program.exports.one)
  end)

  it("closes at the end of a <close> scope", function()
    local one
    do
      local program <close> = kernel.compile(ONE)
      one = program.exports.one
      assert.equal(1, one())
    end
    raises("closed", one)
  end)

  it("lives as long as an export, and is then collected", function()
    local one = kernel.compile(ONE).exports.one
    local watched = setmetatable({ (select(2, debug.getupvalue(one, 1))) }, { __mode = "v" })
    collectgarbage()
    assert.equal(1, one())
    assert.is_userdata(watched[1])
    one = nil -- luacheck: ignore
    collectgarbage()
    assert.is_nil(watched[1])
  end)

  it("raises when a finalizer calls it after the collector has freed it", function()
    local result
    local function abandon()
      -- Finalizers run newest first, so the program's comes before this one.
      local holder = setmetatable({}, {
        __gc = function(self)
          result = select(2, pcall(self.one))
        end,
      })
      holder.one = kernel.compile(ONE).exports.one
    end
    abandon()
    collectgarbage()
    assert.matches("closed", result)
  end)

  it("raises when close is called without it", function()
    raises("must be a program, got nil", kernel.compile(ONE).close)
  end)
end)

describe("a buffer", function()
  it("holds the extremes of each type", function()
    for name, values in pairs {
      bool = { true, false, true },
      int8 = { -128, 127, -1 },
      uint8 = { 255, 0, 128 },
      int16 = { -32768, 32767, -1 },
      uint16 = { 65535, 0, 32768 },
      int32 = { -(1 << 31), (1 << 31) - 1, -1 },
      uint32 = { (1 << 32) - 1, 0, 1 << 31 },
      int64 = { math.mininteger, math.maxinteger, -1 },
      uint64 = { math.mininteger, math.maxinteger, -1 },
      float = { 0.5, -math.huge, 2.0 ^ 127 },
      double = { 0.1, math.huge, 2.0 ^ -1074 },
    } do
      local buffer = heddle.buffer(name, values)
      assert.equal(name, buffer.type)
      assert.same(values, buffer:totable())
      assert.same(values, heddle.frombytes(name, buffer:tobytes()):totable())
      buffer[2] = values[1]
      assert.same({ values[1], values[1], values[3] }, { table.unpack(buffer) })
    end
  end)

  it("starts zeroed and aligned to 64 bytes", function()
    local program <close> =
      kernel.compile "export uniform uint64 address(void *uniform p) { return (uniform uint64)p; }"
    for length = 0, 20 do
      local buffer = heddle.buffer("uint", length)
      assert.equal(length, #buffer)
      assert.equal(("\0"):rep(4 * length), buffer:tobytes())
      assert.equal(0, program.exports.address(buffer) % 64)
    end
  end)

  it("works with pairs and tostring", function()
    local buffer, copy = heddle.buffer("int", { 5, 6, 7 }), {}
    for i, value in pairs(buffer) do
      copy[i] = value
    end
    assert.same({ 5, 6, 7 }, copy)
    assert.equal("heddle.buffer: int32[3]", tostring(buffer))
  end)

  it("checks every index", function()
    local buffer = heddle.buffer("int", 3)
    for _, index in ipairs { 0, 4, -1, 1.5, math.mininteger, math.maxinteger, true } do
      local message = ("index %s is outside a buffer of length 3"):format(index)
      raises(message, function()
        return buffer[index]
      end)
      raises(message, function()
        buffer[index] = 1
      end)
    end
    raises("a buffer has no field 'size'", function()
      return buffer.size
    end)
  end)

  it("checks every value", function()
    raises("bad element 2 for a buffer of uint8", heddle.buffer, "uint8", { 1, 256 })
    raises("expected a number, got string", heddle.buffer, "float", { "1" })
    raises("got nil", function()
      heddle.buffer("int", 1)[1] = nil
    end)
  end)

  it("raises on misuse", function()
    raises("unknown buffer type 'long'", heddle.buffer, "long", 1)
    raises('expected a type, such as "float"', heddle.buffer, { 1, 2 })
    raises("table or length expected", heddle.buffer, "int", "3")
    raises("negative", heddle.buffer, "int", -1)
    raises("too large", heddle.buffer, "double", math.maxinteger)
    raises("no integer representation", heddle.buffer, "int", 1.5)
    raises("bad argument #3", heddle.buffer, "int", 3, 0)
    raises("not a whole number of elements", heddle.frombytes, "int", "12345")
    raises("heddle.buffer expected", heddle.buffer("int", 1).totable, io.stdout)
  end)
end)
