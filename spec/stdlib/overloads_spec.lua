-- A function's body is parsed only when a program uses it, so this uses every one.
local kernel = require "spec.support.kernel"
local ptxas = require "spec.support.ptxas"

-- The index that the build generated, beside the module under test.
local function library_index()
  local module = assert(package.searchpath("heddle", package.cpath))
  local file <close> =
    assert(io.open(module:gsub("[^/]*$", "", 1) .. "../core/stdlib/index/library.c"))
  return file:read "a"
end

local function callers()
  local sources = {}
  for name, declaration in library_index():gmatch '{"(%a[%w_]*)", "(.-);",' do
    local signature = declaration:gsub("^__attribute__ %b()", "")
    local result, parameters = signature:match "^(.-)[%w_]+ (%b()) $"
    local arguments = {}
    for argument in parameters:gmatch "([%w_]+) [,)]" do
      arguments[#arguments + 1] = argument
    end
    local call = ("%s(%s)"):format(name, table.concat(arguments, ", "))
    local body = result == "void " and call or "return " .. call
    sources[#sources + 1] = ("%s call_%d%s { %s; }"):format(result, #sources, parameters, body)
  end
  return sources
end

describe("every overload in the library", function()
  kernel.each_cpu_gang(function(gang)
    it("compiles without a diagnostic or a call of libm", function()
      local sources = callers()
      assert.is_true(#sources > 400)
      local assembly, diagnostics =
        kernel.translate(table.concat(sources, "\n"), "assembly", gang:options())
      assert.equal("", tostring(diagnostics))
      assert.is_nil(assembly:gsub("mem%a+@PLT", ""):match "%w+@PLT")
    end)
  end)

  it("gives PTX that needs no other library, and that ptxas accepts", function()
    local options = { target = "nvptx", hide_performance_warnings = true }
    local ptx, diagnostics = kernel.translate(table.concat(callers(), "\n"), "assembly", options)
    assert.equal("", tostring(diagnostics))
    assert.is_true(select(2, ptx:gsub("%.visible %.func", "")) > 400)
    assert.is_nil(ptx:match "%.extern %.func[^\n]*")
    if ptxas.is_installed then
      ptxas.check(ptx)
    end
  end)
end)
