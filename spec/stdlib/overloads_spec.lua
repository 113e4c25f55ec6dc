-- A function's body is parsed only when a program uses it, so this uses every one.
local count = require "spec.support.count"
local kernel = require "spec.support.kernel"
local lfs = require "lfs"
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
  for name, declaration in library_index():gmatch '{"(%a[%w_<>]*)", "([^\n]-%) )[;{]' do
    local signature = declaration:gsub("^__attribute__ %b()", "")
    if name:find "<>" then -- a short-vector form, whose elements may be of any of the scalar types
      name = name:sub(1, -3)
      signature = signature:gsub("^template %b<>", ""):gsub(" T ", " float ")
      signature = signature:gsub("< N >", "< 2 >")
    end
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

local function x86_targets()
  local names = {}
  for file in lfs.dir "targets" do
    names[#names + 1] = file:match "^(sse.*)%.lua$" or file:match "^(avx.*)%.lua$"
  end
  table.sort(names)
  return names
end

local C_LIBRARY = { memcpy = "", memmove = "", memset = "", sysconf = "" }

describe("every overload in the library", function()
  local function check(options)
    it(
      ("compiles for #%s #%s, with no call of libm"):format(options.target, options.pipeline),
      function()
        local sources = callers()
        assert.is_true(#sources > 1000)
        options.hide_performance_warnings = true
        local assembly, diagnostics =
          kernel.translate(table.concat(sources, "\n"), "assembly", options)
        assert.equal("", tostring(diagnostics))
        assert.is_nil(assembly:gsub("_*(%w+)@PLT", C_LIBRARY):match "[%w_]+@PLT")
      end
    )
  end
  for _, target in ipairs(x86_targets()) do
    check { target = target, pipeline = "release" }
  end
  check { target = "sse2", pipeline = "debug" }
  check { target = "avx512", pipeline = "debug", width = 64 }

  it("gives PTX that needs no other library, and that ptxas accepts", function()
    local options = { target = "nvptx", hide_performance_warnings = true }
    local ptx, diagnostics = kernel.translate(table.concat(callers(), "\n"), "assembly", options)
    assert.equal("", tostring(diagnostics))
    assert.is_true(count(ptx, "%.visible %.func") > 1000)
    assert.is_nil(ptx:match "%.extern %.func[^\n]*")
    if ptxas.is_installed then
      ptxas.check(ptx)
    end
  end)
end)
