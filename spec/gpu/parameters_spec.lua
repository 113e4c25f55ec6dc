-- A GPU kernel's parameters: their space, and the workspace that ends them.
local count = require "spec.support.count"
local heddle = require "heddle"
local ptxas = require "spec.support.ptxas"

--- The struct is followed by two pointers: `o` and the workspace.
local function translate(bytes)
  local source = [[
    struct Big { int8 x[%d]; };
    export void f(uniform Big big, uniform int o[]) { o[0] = big.x[3]; }]]
  return heddle.translate { source = source:format(bytes), target = "nvptx", emit = "assembly" }
end

describe("a GPU kernel's parameters", function()
  it("take PTX 8.1 only when they pass 4 KiB", function()
    for bytes, version in pairs { [4080] = "6.3", [4081] = "8.1", [32744] = "8.1" } do
      local ptx = assert(translate(bytes))
      assert.equal(version, ptx:match("%.version (%S+)"))
      if ptxas.is_installed then
        ptxas.check(ptx)
      end
    end
  end)

  it("end in a workspace that is known to be aligned, so no body is copied for it", function()
    local source = [[
      export void f(uniform int a[], uniform int b[], uniform int n) {
        foreach (i = 0 ... n) b[i] = a[i];
        foreach (i = 0 ... n) a[i] = b[n - 1 - i];
        foreach (i = 0 ... n) b[i] = a[n - 1 - i];
      }]]
    local ptx = assert(heddle.translate { source = source, target = "nvptx", emit = "assembly" })
    assert.equal(2, count(ptx, "atom%.global%.add"))
  end)

  it("are an error at the export when no GPU has room", function()
    local ptx, diagnostics = translate(32745)
    assert.is_nil(ptx)
    assert.matches(":2:%d+: error: 'f' takes more than the 32764 bytes", tostring(diagnostics))
  end)
end)
