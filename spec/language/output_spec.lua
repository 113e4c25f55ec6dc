-- print and assert. They write to the process's streams, so the kernels run in another process.
local Workspace = require "spec.support.workspace"
local kernel = require "spec.support.kernel"
local pretty = require "pl.pretty"

describe("print and assert", function()
  local workspace = Workspace.new()

  -- Calls the export `f` with the number 2.
  local function run(source, options)
    options.source, options.name = source, "k.ispc"
    local script = [[
      local program, diagnostics = require("heddle").compile(%s)
      assert(program, tostring(diagnostics)).exports.f(2)]]
    workspace:write("run.lua", script:format(pretty.write(options)))
    return workspace:run("ulimit -c 0; heddle run run.lua")
  end

  kernel.each_gang(function(gang)
    local function lanes(text_of)
      return "[" .. table.concat(gang:lanes(text_of), ",") .. "]"
    end

    it("prints every type, and marks idle lanes", function()
      local result = run(
        [[
        enum Colour { RED, GREEN };
        export void f(uniform int two) {
          print("");
          print("% % % %|", (uniform int8)-two, (uniform uint8)-two, (uniform int16)-two,
                (uniform uint16)-two);
          print("% % % %|", -two, (uniform uint32)-two, -((uniform int64)two << 40),
                (uniform uint64)-two);
          print("% % % % %\n", two > 1, two < 1, two * 0.25, two * 1d10, 2.0f16);
          print("% %\t\"\x41\" 100%% %d" "\n", GREEN, (uniform int *uniform)(uniform int64)two, 5);
          print("%%\n", 1, two);
          int x = programIndex;
          print("% %\n", -x, x > 0);
          if (x % 3 != 0)
            print("%, %, %\n", x, x * 0.5, x > 1);
          if (x > two * programCount)
            print("never\n");
        }]],
        gang:options()
      )
      local function masked(format, scale)
        return lanes(function(lane)
          return (lane % 3 ~= 0 and format or "((" .. format .. "))"):format(lane * scale)
        end)
      end
      -- stylua: ignore
      assert.equal(table.concat {
        "-2 254 -2 65534|-2 4294967294 -2199023255552 18446744073709551614|",
        "true false 0.500000 20000000000.000000 2.000000\n",
        '1 0x2\t"A" 100% 5d\n',
        "12\n",
        lanes(function(lane) return -lane end), " ",
        lanes(function(lane) return tostring(lane > 0) end), "\n",
        masked("%d", 1), ", ", masked("%f", 0.5), ", ",
        lanes(function(lane) return lane % 3 == 0 and "_________" or tostring(lane > 1) end), "\n",
      }, result.output, result.errors)
    end)

    it("keeps each task's text whole", function()
      local result = run(
        [[task void say() { print("% %\n", (varying int)taskIndex, (varying int)taskIndex); }
          export void f(uniform int two) { launch[20 * two] say(); }]],
        gang:options()
      )
      local seen = 0
      for line in result.output:gmatch "[^\n]+" do
        local row = lanes(function()
          return line:match "%d+"
        end)
        assert.equal(row .. " " .. row, line)
        seen = seen + 1
      end
      assert.equal(40, seen, result.errors)
    end)

    it("stops at the first assertion that a running lane fails", function()
      local result = run(
        [[export void f(uniform int two) {
            int x = programIndex - two;
            if (x > 0) assert(x > 0);
            if (x > programCount) assert(two == 3);
            assert(two == 2);
            print("before\n");
            assert(x % 100 != 1  || two < 0);
            print("after\n");
          }]],
        gang:options()
      )
      assert.not_equal(0, result.status)
      assert.equal("before\n", result.output, result.errors)
      assert.matches("k.ispc:7:", result.errors, 1, true)
      assert.matches("x % 100 != 1 || two < 0", result.errors, 1, true)
    end)
  end)

  local FAILING = 'export void f(uniform int n) { assert(n++ == 3); print("%\\n", n); }'

  it("reports a uniform assertion", function()
    assert.matches("k.ispc:1: Assertion failed: n++ == 3\n", run(FAILING, {}).errors, 1, true)
  end)

  it("does not evaluate assertions that are disabled", function()
    local result = run(FAILING, { disable_assertions = true })
    assert.same({ status = 0, output = "2\n", errors = "" }, result)
  end)

  it("needs only the C library in an object, and obeys --opt=disable-assertions", function()
    workspace:write("k.ispc", FAILING)
    workspace:write("main.c", "void f(int); int main(void) { f(2); }")
    local build = "ulimit -c 0; heddle k.ispc -o k.o %s && cc main.c k.o && ./a.out"
    assert.matches("Assertion failed", workspace:run(build:format "").errors)
    assert.equal("2\n", workspace:run(build:format "--opt=disable-assertions").output)
    assert.matches(
      "'%-%-opt=other' is not supported",
      workspace:run(build:format "--opt=other").errors
    )
  end)

  it("checks the arguments", function()
    kernel.check_diagnostics [[
      struct S { int a; };
      void g();
      void f(S s, float<2> v) {
        print("% %\n", 1); // error: the format takes 2 values, but is given 1
        print("%\n", 1, 2); // error: the format takes 1 value, but is given 2
        print("%\n", s); // error: cannot print a value of type
        print("%\n", v); // error: cannot print a value of type
        print("%\n", g()); // error: void
        print(s); // error: expected a string
        assert(s); // error: S
        assert(); // error: expected an expression
        assert(missing); // error: missing
      }]]
  end)
end)
