-- Hot reload, through its Lua form.
local Workspace = require "spec.support.workspace"
local heddle = require "heddle"

local function returning(value)
  return ("export uniform int f() { return %s; }\n"):format(value)
end

local function sleep(seconds)
  assert(os.execute("sleep " .. seconds))
end

local function start(options)
  local live = heddle.live(options)
  local succeeded, diagnostics = live:wait()
  assert(succeeded, tostring(diagnostics))
  return live
end

local function reload(live, options)
  live:reload(options)
  local succeeded, diagnostics = live:wait()
  return succeeded, tostring(diagnostics)
end

describe("a live program", function()
  it("calls the newest code through an export that was kept", function()
    local live <close> = start { source = returning(1) }
    local f = live.exports.f
    local held <close> = live:acquire()
    assert.is_true((reload(live, { source = returning("N"), defines = { N = 2 } })))
    assert.same({ 2, 1 }, { f(), held.exports.f() })
    assert.is_nil(live:poll())
    assert.is_nil(live.exports.g)
    local _, message = pcall(function()
      f(1)
    end)
    assert.matches("live_spec.lua:%d+: 'f' takes 0 arguments", message)
  end)

  it("keeps the old code when a compile fails", function()
    local live <close> = start { source = returning(1) }
    live:reload { source = "\n" .. returning("oops"), name = "k.ispc" }
    local succeeded, diagnostics = live:wait()
    assert.same({ false, "k.ispc", 2 }, { succeeded, diagnostics[1].file, diagnostics[1].line })
    assert.equal(1, live.exports.f())
  end)

  it("has no code until a compile succeeds", function()
    local live <close> = heddle.live { source = returning("oops") }
    assert.is_false((live:wait()))
    assert.is_nil(live:acquire())
    assert.is_nil(live.exports.f)
    assert.is_true((reload(live, { source = returning(3) })))
    assert.equal(3, live.exports.f())
  end)

  it("starts global variables afresh", function()
    local live <close> = start { source = "uniform int n = 10;" .. returning("++n") }
    assert.same({ 11, 12 }, { live.exports.f(), live.exports.f() })
    assert.is_true((reload(live)))
    assert.equal(11, live.exports.f())
  end)

  it("takes any plain options to the worker, and refuses the rest", function()
    local live <close> = start {
      source = 'export uniform double f() { return X * programCount + __nvvm_reflect("K"); }//\0',
      defines = { X = "0.25d" },
      reflect = { K = 100 },
      target = { extends = "sse2", width = 8 },
    }
    assert.equal(102, live.exports.f())
    assert.error_matches(function()
      live:reload { source = "", reflect = print }
    end, "options.reflect cannot go to another thread, as it is a function", 1, true)
    assert.error_matches(function()
      heddle.live { source = "", watch_millisecond = 1 }
    end, "did you mean 'watch_milliseconds'", 1, true)
  end)

  it("raises once it is closed", function()
    local live = start { source = returning(1) }
    local f = live.exports.f
    live:reload()
    live:close()
    live:close()
    assert.error_matches(f, "the live program is closed")
    assert.error_matches(function()
      live:poll()
    end, "the live program is closed")
  end)
end)

describe("a reload that changes signatures", function()
  local before = [[
    struct Link { float x, y; int8 tags[2]; Link *next; };
    export void g(const uniform Link links[], uniform int n) {}
    export uniform int f() { return 1; }]]

  local function changed(old, new)
    local first, last = before:find(old, 1, true)
    return { source = before:sub(1, first - 1) .. new .. before:sub(last + 1) }
  end

  it("fails, and names the difference", function()
    local live <close> = start { source = before }
    for _, case in ipairs {
      { "export void g", "void g", "cannot reload: the export 'g' is gone" },
      { ", uniform int n", "", "'g' has gone from 2 parameters to 1" },
      { "int n", "float n", "parameter 'n': 'uniform int32' has become 'uniform float'" },
      { "int f", "int64 f", "'f' has changed its result" },
      { "const ", "", "parameter 'links': 'const uniform" },
      { "x, y", "y, x", "has the member 'y' where it had 'x'" },
      { "float x", "int x", "in the member 'x' of" },
      { "tags[2]", "tags[3]", "in the member 'tags' of" },
      { "float x, y", "float x; double y", "has moved from offset 4 to 8" },
      { "next;", "next; int z;", "has a new member 'z'" },
      { " Link *next;", "", "has lost its member 'next'" },
      { "Link *next", "float *next", "in the member 'next' of" },
    } do
      local succeeded, text = reload(live, changed(case[1], case[2]))
      assert.matches(case[3], text, 1, true)
      assert.is_false(succeeded)
    end
    assert.equal(1, live.exports.f())
  end)

  it("blames the export's line, or its file if it is gone", function()
    local live <close> = start { source = returning(1), name = "k.ispc" }
    local _, text = reload(live, { source = "\n\nexport void f() {}", name = "k.ispc" })
    assert.matches("^k.ispc:3:13: error: cannot reload: the export 'f' has changed", text)
    _, text = reload(live, { source = "", name = "k.ispc" })
    assert.matches("^k.ispc: error: cannot reload: the export 'f' is gone", text)
  end)

  it("fails when the width changes a varying layout", function()
    local source = "export void g(varying float *uniform x) {}"
    local live <close> = start { source = source, target = "sse2", width = 4 }
    local _, text = reload(live, { source = source, target = "sse2", width = 8 })
    assert.matches("has gone from 16 bytes to 32", text)
  end)

  it("may add exports, and rename parameters and structs", function()
    local live <close> = start { source = before }
    local after = before:gsub("Link", "Node"):gsub("int n", "int count") .. "export void h() {}"
    assert.same({ true, "" }, { reload(live, { source = after }) })
    assert.is_function(live.exports.h)
  end)

  it("succeeds where that is allowed", function()
    local live <close> = start { source = before, allow_new_signatures = true }
    local f, g = live.exports.f, live.exports.g
    local after = "export uniform float f(uniform float x) { return x; }"
    assert.is_true((reload(live, { source = after })))
    assert.equal(0.5, f(0.5))
    assert.error_matches(g, "cannot call 'g': a reload has dropped it")
    assert.is_true((reload(live, { source = "export uniform int g() { return 4; }" })))
    assert.equal(4, g())
  end)
end)

describe("a live program that watches", function()
  local workspace = Workspace.new()

  local function watching(text, pipeline)
    return {
      file = workspace:write("k.ispc", text),
      pipeline = pipeline and workspace:write("p.lua", pipeline),
      watch_milliseconds = 2,
      allow_new_signatures = true,
    }
  end

  local function next_outcome(live)
    for _ = 1, 3000 do
      local succeeded, diagnostics = live:poll()
      if succeeded ~= nil then
        return succeeded, tostring(diagnostics)
      end
      sleep(0.01)
    end
    error("nothing was reloaded")
  end

  local function comes_to(value, live)
    repeat
      assert(next_outcome(live))
    until live.exports.f() == value
  end

  it("sees saves by rename, and saves of one size and time", function()
    local live <close> = start(watching(returning(1)))
    workspace:write("new", returning(2))
    workspace:succeeds("mv k.ispc k.ispc~ && mv new k.ispc")
    comes_to(2, live)
    for value = 3, 4 do
      workspace:write("k.ispc", returning(value))
      workspace:succeeds("touch -r k.ispc~ k.ispc")
      comes_to(value, live)
    end
  end)

  it("waits for the text after a truncation, and ignores a touch", function()
    local live <close> = start(watching(returning(1)))
    workspace:succeeds("touch k.ispc && sleep 0.1")
    assert.is_nil(live:wait())
    workspace:write("new", returning(2))
    workspace:succeeds(": >k.ispc && sleep 0.1 && cat new >k.ispc")
    assert.is_true((next_outcome(live)))
    assert.equal(2, live.exports.f())
  end)

  it("follows the includes of a failed compile, even those that are missing", function()
    local live <close> = start(watching(returning(1)))
    workspace:write("k.ispc", '#include "n.h"\n' .. returning("N"))
    assert.matches("n.h", select(2, next_outcome(live)), 1, true)
    workspace:write("n.h", "#error not yet")
    assert.matches("not yet", select(2, next_outcome(live)))
    assert.equal(1, live.exports.f())
    workspace:write("n.h", "#define N 5")
    comes_to(5, live)
  end)

  it("follows the includes of a program that came from the cache", function()
    workspace:write("n.h", "#define N 1")
    local options = watching('#include "n.h"\n' .. returning("N"))
    options.cache = workspace:path("cache")
    start(options):close()
    local live <close> = heddle.live(options)
    assert.is_true(select(2, live:wait()).is_from_cache)
    workspace:write("n.h", "#define N 2")
    comes_to(2, live)
  end)

  it("follows scripts", function()
    local live <close> = start(watching(returning(1), 'return "debug"'))
    workspace:write("p.lua", 'error "broken"')
    assert.matches("p.lua:1:.*broken", select(2, next_outcome(live)))
    workspace:write("p.lua", 'return "release"')
    assert.is_true((next_outcome(live)))
  end)

  it("sees a save during a compile", function()
    local saves = ([[return require("heddle").edit("debug", { { before = "reflect", run = function()
      local file <close> = io.open(%q, "w")
      file:write(%q):flush()
    end } })]]):format(workspace:path("k.ispc"), returning(2))
    local live <close> = heddle.live(watching(returning(1), saves))
    comes_to(2, live)
  end)

  it("reports a file that stays away, and picks it up again", function()
    local live <close> = start(watching(returning(1)))
    assert(os.remove(workspace:path("k.ispc")))
    assert.is_false((next_outcome(live)))
    workspace:write("k.ispc", returning(2))
    comes_to(2, live)
  end)
end)

describe("the example of particles", function()
  it("compiles without a warning", function()
    local program <close>, diagnostics = heddle.compile {
      file = "examples/particles/particles.ispc",
      pipeline = "examples/particles/pipeline.lua",
    }
    assert.equal("", tostring(diagnostics))
    assert.is_function(program.exports.advance)
  end)
end)
