-- Code that has been loaded into this process.
local check = require "heddle.check"
local specialize = require "heddle.specialize"

---@class heddle.Program
---@field exports table<string, function> each keeps the program alive
---@field handle heddle.native.Program
---@field package specializations table<string, heddle.Program>? by their values; nil once closed
---@field compile_specialized? fun(values: table): heddle.Program?, heddle.Diagnostic[]
local Program = { __name = "heddle.program" }
Program.__index = Program

--- Frees the code and its specializations, whose exports then raise. Closing twice does no harm.
function Program:close()
  check.expect(getmetatable(self) == Program, self, "the receiver of close", "a program")
  self.handle:close()
  for _, specialization in pairs(self.specializations or {}) do
    specialization:close()
  end
  self.specializations = nil
end
Program.__close = Program.close

--- Whether it has not been closed.
---@return boolean
function Program:is_open()
  return self.specializations ~= nil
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
  local specializations, compile = self.specializations, self.compile_specialized
  if not specializations or not compile then
    return check.fail(
      specializations and "only heddle.compile's programs can be specialized"
        or "the program is closed"
    )
  end
  values = specialize.check(values, "values")
  local key, diagnostics = specialize.key(values), nil
  if not (specializations[key] and specializations[key]:is_open()) then
    specializations[key], diagnostics = compile(values)
  end
  return specializations[key], diagnostics
end

--- Takes what a native module's `load` returns.
---@param handle heddle.native.Program?
---@param exports table<string, function>?
---@return heddle.Program?
return function(handle, exports)
  return handle
    and setmetatable({ handle = handle, exports = exports, specializations = {} }, Program)
end
