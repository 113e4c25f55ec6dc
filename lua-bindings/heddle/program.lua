-- Code that has been loaded into this process.
local check = require "heddle.check"
local specialize = require "heddle.specialize"

---@class heddle.Program
---@field exports table<string, function> each keeps the program alive
---@field handle heddle.native.Program
---@field package variants table<string, heddle.Program>? by their values; nil once closed
---@field compile_variant? fun(values: heddle.Specialization): heddle.Program?, heddle.Diagnostic[]
local Program = { __name = "heddle.program" }
Program.__index = Program

--- Frees the code and its variants; after this, their exports raise. Closing twice does no harm.
function Program:close()
  check.expect(getmetatable(self) == Program, self, "the receiver of close", "a program")
  self.handle:close()
  for _, variant in pairs(self.variants or {}) do
    variant:close()
  end
  self.variants = nil
end
Program.__close = Program.close

--- Whether it has not been closed.
---@return boolean
function Program:is_open()
  return self.variants ~= nil
end

--- Describes the program in plain tables, which are new each time and outlive it.
---@return heddle.Reflection
function Program:reflection()
  check.expect(getmetatable(self) == Program, self, "the receiver of reflection", "a program")
  return self.handle:reflection()
end

--- Returns the same program with these values baked in. Equal values are compiled once.
---@param values heddle.Specialization
---@return heddle.Program?
---@return heddle.Diagnostic[]? diagnostics of the compile, if there was one
function Program:specialize(values)
  check.expect(getmetatable(self) == Program, self, "the receiver of specialize", "a program")
  local variants, compile = self.variants, self.compile_variant
  if not variants or not compile then
    return check.fail(
      variants and "only heddle.compile's programs have variants" or "the program is closed"
    )
  end
  values = specialize.check(values, "values")
  local key, diagnostics = specialize.key(values), nil
  if not (variants[key] and variants[key].variants) then
    variants[key], diagnostics = compile(values)
  end
  return variants[key], diagnostics
end

--- Takes what a native module's `load` returns.
---@param handle heddle.native.Program?
---@param exports table<string, function>?
---@return heddle.Program?
return function(handle, exports)
  return handle and setmetatable({ handle = handle, exports = exports, variants = {} }, Program)
end
