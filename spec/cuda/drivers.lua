-- The drivers that the specs of the GPU runtime run on: the mock, and any real one.
local assert = require "luassert"
local busted = require "busted"
local heddle = require "heddle"
local path = require "pl.path"
local quote = require("pl.utils").quote_arg

local drivers = {}

local build = require("spec.support.built").folder

drivers.kernels = path.abspath("spec/cuda/kernels.ispc")

--- What a command starts with, to get the mock. `settings` are as in mock.h.
function drivers.mock(settings)
  return ("LD_LIBRARY_PATH=%s %s "):format(quote(build .. "/lib/mock"), settings or "")
end

--- Defines a spec for each driver. `body` is given what a command starts with, to get it.
function drivers.it(name, body)
  busted.it(name .. ", on the mock", function()
    body(drivers.mock())
  end)
  local define = heddle.supports("nvptx") and busted.it or busted.pending
  define(name .. ", on a GPU", function()
    -- The driver maps memory where AddressSanitizer keeps a gap, and holds some until exit.
    body("ASAN_OPTIONS=protect_shadow_gap=0:detect_leaks=0 ")
  end)
end

--- Checks what a workspace's `run` returns.
function drivers.expect(output, result)
  assert.same({ status = 0, output = output, errors = "" }, result)
end

return drivers
