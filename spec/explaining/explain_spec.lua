-- heddle.explain and `heddle explain`.
local Workspace = require "spec.support.workspace"
local count = require "spec.support.count"
local heddle = require "heddle"

require("spec.support.docs").describe("docs/explain.md")

local LOOKUP = [=[
static inline float twice(float x) {
    return x * x;
}
export void lookup(uniform float out[], const uniform float table[],
                   const uniform int keys[], uniform int n) {
    foreach (i = 0 ... n) {
        float value = table[keys[i]];
        value = sqrt(value);
        out[i] = twice(value);
    }
}
]=]

local function texts(line, path)
  local found = {}
  for _, instruction in ipairs(line.assembly) do
    found[#found + 1] = instruction.path == path and instruction.text or nil
  end
  return table.concat(found, "\n")
end

describe("heddle.explain", function()
  it("gives each line its remarks and its instructions on each path", function()
    local explanation = assert(heddle.explain { source = LOOKUP, target = "avx512" })
    local lines = explanation.files[1].lines
    assert.equal(lines[7], explanation.worst[1])
    assert.matches("gather", texts(lines[7], "main"))
    assert.matches("sqrt", texts(lines[8], "main"))
    assert.matches("vmulps", texts(lines[2], "main"))
    assert.matches("vmovups.*{%%k%d}", texts(lines[9], "tail"))
    assert.no.matches("{%%k%d}", texts(lines[9], "main"))
    assert.equal("store", lines[9].remarks[1].kind)
    assert.same({ "twice", "lookup" }, { lines[2].owner, lines[9].owner })
  end)

  for _, target in ipairs { "sse4", "avx2", "nvptx" } do
    it("holds the instructions of a plain compile for " .. target, function()
      local explanation = assert(heddle.explain { source = LOOKUP, target = target })
      local plain = heddle.translate { source = LOOKUP, target = target, emit = "assembly" }
      local expected, found = {}, {}
      for mnemonic in plain:gmatch("\n\t([%a@]%S*)") do
        expected[mnemonic] = (expected[mnemonic] or 0) + 1
      end
      for _, line in ipairs {
        { assembly = explanation.library },
        table.unpack(explanation.files[1].lines),
      } do
        for _, instruction in ipairs(line.assembly) do
          local mnemonic = instruction.text:match("%S+")
          found[mnemonic] = (found[mnemonic] or 0) + 1
        end
      end
      assert.same(expected, found)
      assert.is_true(explanation.is_same_code)
      assert.matches("sqrt", texts(explanation.files[1].lines[8], "main"))
    end)
  end

  it("gives hoisted work the line that uses it", function()
    local source = [=[
export void f(uniform float x[], uniform float a, uniform float b, uniform int n) {
    foreach (i = 0 ... n)
        x[i] *= a / b;
}]=]
    local line = assert(heddle.explain { source = source, target = "avx2" }).files[1].lines[3]
    local placed = {}
    for _, instruction in ipairs(line.assembly) do
      placed[#placed + 1] = not instruction.is_stray and instruction.text or nil
    end
    assert.matches("vdivss", table.concat(placed, "\n"))
  end)

  it("keeps the line of arithmetic that the back end sinks", function()
    local path = "bench/kernels/mandelbrot.ispc"
    local explanation = assert(heddle.explain { file = path, target = "avx512" })
    local found = 0
    for _, line in ipairs(explanation.files[1].lines) do
      for _, instruction in ipairs(line.assembly) do
        if instruction.text:find("^vsubps") then
          found = found + 1
          assert.matches("xx - yy", line.text, 1, true)
          assert.is_nil(instruction.is_stray)
        end
      end
    end
    assert.is_true(found > 0 and explanation.is_same_code)
  end)

  it("says so if a plain compile gives other code", function()
    local calls = 0
    local explanation = assert(heddle.explain {
      source = 'export uniform int f() { return __nvvm_reflect("K"); }',
      reflect = function()
        calls = calls + 1
        return calls
      end,
    })
    assert.is_false(explanation.is_same_code)
    assert.matches("changed the code", explanation:text())
  end)

  it("covers included files, whatever their names", function()
    local name = "a b/é\\ #1.isph"
    local explanation = assert(heddle.explain {
      source = ('#include "%s"\nexport void f(uniform float x[]) { g(x); }'):format(name),
      read_file = { [name] = "\nstatic void g(uniform float x[]) {\nx[programIndex] /= 3; }" },
      target = "avx2",
    })
    assert.equal(2, #explanation.files)
    local line = explanation.files[2].lines[3]
    assert.same({ name, "g" }, { line.file, line.owner })
    assert.matches("vdivps", texts(line, "main"))
    assert.truthy(line.remarks[1])
  end)

  it("returns diagnostics for bad source, and raises for misuse", function()
    local explanation, diagnostics = heddle.explain { source = "export void f() { x; }" }
    assert.is_nil(explanation)
    assert.equal("error", diagnostics[1].severity)
    assert.error_matches(function()
      heddle.explain { ir = "" }
    end, "only a kernel can be explained")
  end)

  it("counts exactly under tasks, even after the program is closed", function()
    local source = [[
      task void work(uniform int out[]) {
          foreach (i = 0 ... 4000) {
              if (i % 4 == 1)
                  out[taskIndex * 4000 + i] =
                      i;
              if (out[0] == 77)
                  print("never");
          }
      }
      export void run(uniform int out[]) { launch[64] work(out); }]]
    local out = heddle.buffer("int", 64 * 4000)
    local explanations = heddle.explain(function(width)
      local program <close> = assert(heddle.compile { source = source, width = width })
      program.exports.run(out)
    end, 8)
    local lines = explanations[1].files[1].lines
    assert.equal(3997, out[#out - 2])
    assert.same({ 64, 1 }, { lines[1].executions, lines[1].active })
    assert.same({ 32000, 1 }, { lines[3].executions, lines[3].active })
    assert.same({ 32000, 0.25 }, { lines[4].executions, lines[4].active })
    assert.same({ 0 }, { lines[7].executions, lines[7].active })
  end)

  it("leaves a program that outlives it safe to call", function()
    local program
    heddle.explain(function()
      program = assert(heddle.compile { source = "export uniform int f() { return 5; }" })
    end)
    collectgarbage()
    collectgarbage()
    assert.equal(5, program.exports.f())
  end)
end)

describe("what an explanation shows of hostile text", function()
  local HOSTILE = "</script><img src=x onerror=alert(1)> &lt; \27[2J \194\155 \255 \226\128\174 é"
  local SHOWN = "&lt; \\x1b[2J \\u{9b} \\xff \\u{202e} é"
  local source = "export void f(uniform float x[], uniform int k[]) {\n"
    .. ("\tx[k[programIndex]] = 1; // %s\n}\n"):format(HOSTILE)
  local function explain(text)
    return assert(heddle.explain { source = text, name = '<b>"\27\n&.ispc', target = "avx2" })
  end

  it("is printable, and at most 80 columns wide", function()
    local text = explain(source):text { assembly = "all" }
    assert.matches(SHOWN, text:gsub("%s+", " "), 1, true)
    for line in text:gmatch("[^\n]+") do
      assert.is_true(utf8.len(line) <= 80)
      assert.no.matches("[\0-\31\127]", line)
    end
  end)

  it("stays text in the page", function()
    local page = explain(source):html()
    local escaped = "&lt;/script&gt;&lt;img src=x onerror=alert(1)&gt; &amp;" .. SHOWN:sub(2)
    assert.matches(escaped, page, 1, true)
    assert.matches("<title>&lt;b&gt;&quot;\\x1b\\x0a&amp;.ispc", page, 1, true)
    assert.equal(1, count(page, "</script"))
    assert.no.matches("<img", page)
    assert.no.matches("https?:", page)
    assert.truthy(utf8.len(page))
  end)

  it("is the same with a byte order mark and CRLF", function()
    assert.equal(
      explain(source):html(),
      explain("\239\187\191" .. source:gsub("\n", "\r\n")):html()
    )
  end)
end)

describe("heddle explain", function()
  local work = Workspace.new()
  before_each(function()
    work:write("k.ispc", LOOKUP)
    work:write(
      "s.lua",
      [[
      local heddle = require "heddle"
      assert(heddle.compile { source = "export void other() {}" })
      local lookup = assert(heddle.compile { file = "./k.ispc", target = "sse4" }).exports.lookup
      local n = tonumber(...)
      lookup(heddle.buffer("float", n), heddle.buffer("float", 1), heddle.buffer("int", n), n)
      os.exit(0)]]
    )
  end)

  it("can be narrowed, which shows the assembly", function()
    local whole = work:succeeds("heddle explain k.ispc --target=avx2")
    assert.matches("Worst lines\n 1%. k%.ispc:7 ", whole)
    assert.no.matches("[\27%%]", whole)
    local part = work:succeeds("heddle explain k.ispc --target=avx2 --function=twice --lines=8")
    assert.matches("vmulps %%ymm.*vsqrtps %%ymm", part)
    assert.no.matches("keys", part)
  end)

  it("runs a script with its arguments, and lays flags over its options", function()
    local text = work:succeeds("heddle explain k.ispc s.lua --target=sse2-i32x8 -- 12")
    assert.matches("2 +75%% | +float value", text)
    assert.no.matches("void other", text)
    work:succeeds("heddle explain s.lua -o all.html -- 12")
    assert.matches(
      "void other.*3</span><span>100%%</span><code> +float value",
      work:read("all.html")
    )
  end)

  it("explains a kernel built in Lua on the lines of its Lua", function()
    work:write(
      "built.lua",
      [[return { source = "int half(int x) { return x / 2; }", build = function(k)
        k.export("ramp", { { "out", "uniform int[]" } }, function(out)
          k.foreach(0, 6, function(i)
            out[i] = k.half(i + out[i])
          end)
        end)
      end }]]
    )
    work:write(
      "use.lua",
      [[local heddle = require "heddle"
      heddle.compile({ file = "built.lua" }).exports.ramp(heddle.buffer("int", 6))]]
    )
    local text = work:succeeds("heddle explain built.lua --target=sse4")
    assert.matches("\n +4 +%d+ | +out%[i%] = k.half.*vector store", text)
    assert.matches("| int half", text)
    text = work:succeeds("heddle explain built.lua use.lua --target=sse4")
    assert.matches("\n +4 +%d+ +2 +75%% | +out", text)
  end)

  it("has colour on a terminal, unless NO_COLOR is set", function()
    local command =
      "TERM=xterm NO_COLOR=%s script -qec 'heddle explain k.ispc' /dev/null </dev/null"
    assert.matches("\27%[1mWorst lines", work:succeeds(command:format("")))
    assert.no.matches("\27", work:succeeds(command:format("1")))
  end)

  it("does not write over a kernel that the script compiles", function()
    work:write("own.ispc", LOOKUP)
    work:write("own.lua", 'require("heddle").compile { file = "own.ispc" }')
    work:fails(1, "would overwrite the source", "heddle explain own.lua -o ./own.ispc")
    assert.equal(LOOKUP, work:read("own.ispc"))
  end)

  it("keeps control characters out of its errors", function()
    work:write("bad.ispc", "export void f() { x; } // \27[2J\n")
    local result = work:run("heddle explain bad.ispc")
    assert.equal(1, result.status)
    assert.matches("^bad.ispc:1:[^\27]*$", result.errors)
  end)

  it("refuses what it cannot do", function()
    work:write("empty.lua", "")
    work:fails(2, "needs a kernel or a script", "heddle explain")
    work:fails(2, "'--emit-asm' is not supported", "heddle explain k.ispc --emit-asm")
    work:fails(2, "takes one target", "heddle explain k.ispc --target=sse4,avx2")
    work:fails(2, "'--lines' takes", "heddle explain k.ispc --lines=9-3")
    work:fails(2, "would overwrite", "heddle explain k.ispc -o k.ispc")
    work:fails(1, "did you mean 'twice'", "heddle explain k.ispc --function=twise")
    work:fails(1, "there is no line 99", "heddle explain k.ispc --lines=99")
    work:fails(1, "compiled no kernel", "heddle explain empty.lua")
  end)
end)
