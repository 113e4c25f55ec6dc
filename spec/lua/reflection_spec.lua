-- What a program says of itself, and the images that carry it.
local Workspace = require "spec.support.workspace"
local heddle = require "heddle"
local native = require "heddle.native"

local function reflect(options)
  local program <close>, diagnostics = heddle.compile(options)
  return assert(program, tostring(diagnostics)):reflection()
end

describe("reflection", function()
  local workspace = Workspace.new()

  it("lists exports with their parameters", function()
    local exports = reflect({
      source = [[
        export uniform double b(const uniform int16 x[], uniform float<3> &v) { return 0; }
        export void a() {}]],
    }).exports
    assert.same({ "b", "a" }, { exports[1].name, exports[2].name })
    assert.same({ "double", "void" }, { exports.b.result.kind, exports.a.result.kind })
    local x, v = table.unpack(exports.b.parameters)
    assert.same({ "x", "pointer", "int16" }, { x.name, x.type.kind, x.type.element.kind })
    assert.is_true(x.type.element.is_const)
    assert.same({ "v", "reference", 3 }, { v.name, v.type.kind, v.type.element.count })
  end)

  local STRUCTS = [[
    enum Mode { OFF, ON };
    struct Inner { bool a; double b; int8 c[3]; };
    struct Wide { int16 a; } __attribute__((aligned(128)));
    struct Lanes { uniform int8 a; varying float b; uniform bool c; varying bool d;
                   varying int64 e[2]; uniform int8 f; varying float<3> g;
                   uniform float *varying h; varying Inner i; };
    struct Node { int8 a; Node *uniform next; Inner grid[2][3]; Mode mode; bool b; float<3> v;
                  int8<2> w; float16 h; double<5> x; Wide wide; int8 c;
                  __attribute__((aligned(32))) int d; Lanes *uniform lanes; };
    export void f(uniform Node nodes[], varying Inner *uniform inner) {}]]

  for _, width in ipairs { 4, 16 } do
    it("gives the offsets that C does, at width " .. width, function()
      local structs = reflect({ source = STRUCTS, width = width }).structs
      assert.equal(structs.Node, structs.Node.members[2].type.element)
      workspace:write(
        "k.h",
        (heddle.translate { source = STRUCTS, width = width, emit = "header" })
      )
      local lines = { '#include <stddef.h>\n#include "k.h"' }
      local function check(format, ...)
        lines[#lines + 1] = ('_Static_assert(%s, "");'):format(format:format(...))
      end
      for name, type in pairs(structs) do
        local tag = "struct " .. name:gsub("varying ", "v" .. width .. "_varying_")
        check("sizeof(%s) == %d && _Alignof(%s) == %d", tag, type.size, tag, type.alignment)
        for _, member in ipairs(type.members) do
          check("offsetof(%s, %s) == %d", tag, member.name, member.offset)
          check("sizeof ((%s *)0)->%s == %d", tag, member.name, member.type.size)
        end
      end
      assert.equal(1 + 5 + 2 * 29, #lines)
      workspace:write("check.c", table.concat(lines, "\n"))
      workspace:succeeds("cc -fsyntax-only check.c")
    end)
  end

  it("follows a long chain of pointers", function()
    local lines = { "struct S0 { int a; };" }
    for i = 1, 3000 do
      lines[i + 1] = ("struct S%d { uniform S%d *uniform next; };"):format(i, i - 1)
    end
    local source = table.concat(lines, "\n") .. "export void f(uniform S3000 &s) {}"
    assert.equal("a", reflect({ source = source }).structs.S0.members[1].name)
  end)

  it("lists reflect keys and files", function()
    local header = workspace:write("a.isph", '#define A __nvvm_reflect("A")')
    local file = workspace:write(
      "k.ispc",
      '#include "a.isph"\nexport uniform int f() { return __nvvm_reflect("B") + A + A; }'
    )
    local reflection = reflect { file = file }
    assert.same({ "A", "B" }, reflection.reflect_keys)
    assert.same(
      { { path = file, is_missing = false }, { path = header, is_missing = false } },
      reflection.files
    )
  end)
end)

describe("an image", function()
  local workspace = Workspace.new()

  local function image_of(ir)
    local context <close> = native.context {}
    return assert(assert(context:read("k.ll", ir)):emit_image())
  end

  local function load(image)
    local context <close> = native.context {}
    local _, exports = context:load_image(image)
    return exports, context:diagnostics()[1]
  end

  local NEXT = "define i32 @next(i32 %x) { %r = add i32 %x, 1 ret i32 %r }"

  it("loads in another context, and is the same each time", function()
    assert.equal(3, load(image_of(NEXT)).next(2))
    assert.equal(image_of(NEXT), image_of(NEXT))
  end)

  it("is refused if any byte is changed, lost or added", function()
    local image = image_of(NEXT)
    for i = 1, #image do
      local changed = image:sub(1, i - 1) .. string.char(image:byte(i) ~ 1) .. image:sub(i + 1)
      assert(not load(changed) and not load(image:sub(1, i - 1)), i)
    end
    assert.matches("it is damaged", select(2, load(image .. "\0")).message)
  end)

  it("is refused if this machine lacks a feature", function()
    if heddle.supports("avx512spr") then
      return pending("this machine has it")
    end
    local ir = 'define void @f() "target-features"="+avx512fp16" { ret void }'
    local exports, diagnostic = load(image_of('target triple = "x86_64-linux-gnu"\n' .. ir))
    assert.is_nil(exports)
    assert.matches("this machine cannot run", diagnostic.message)
  end)

  it("names one build, for the command and the library", function()
    workspace:write(
      "id.lua",
      'io.write(require("heddle") and require("heddle.native").build_identity)'
    )
    assert.matches("^" .. ("%x"):rep(64) .. "$", native.build_identity)
    assert.equal(native.build_identity, workspace:succeeds("heddle run id.lua"))
  end)

  it("keeps its reader in bounds even with a right checksum", function()
    workspace:succeeds("image-reader")
  end)
end)
