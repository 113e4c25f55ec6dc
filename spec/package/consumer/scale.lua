-- Compiles scale.ispc and calls it.
local heddle = require "heddle"

local program, diagnostics = heddle.compile { file = "scale.ispc" }
assert(program, tostring(diagnostics))
local x = heddle.buffer("float", { 1, 2, 3 })
program.exports.scale(x, #x, 10)
print(("%g %g %g"):format(x[1], x[2], x[3]))
