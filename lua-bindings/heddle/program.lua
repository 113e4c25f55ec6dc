-- Code that has been loaded into this process.
local check = require "heddle.check"

---@class heddle.Program
---@field exports table<string, function> each keeps the program alive
---@field package handle heddle.native.Program
local Program = { __name = "heddle.program" }
Program.__index = Program

--- Frees the code; after this, its exports raise. Closing twice does no harm.
function Program:close()
  check.expect(getmetatable(self) == Program, self, "the receiver of close", "a program")
  self.handle:close()
end
Program.__close = Program.close

--- Takes what a native module's `load` returns.
---@param handle heddle.native.Program?
---@param exports table<string, function>?
---@return heddle.Program?
return function(handle, exports)
  return handle and setmetatable({ handle = handle, exports = exports }, Program)
end
