-- Parses a library once, and makes a program of it for each of several reflect maps.
-- usage: heddle run examples/specialize/specialize.lua
local heddle = require "heddle"

local VARIANTS = {
  { name = "preview", reflect = {} },
  { name = "final", reflect = { FILMIC = 1, GAMMA = 1 } },
  { name = "retro", reflect = { GAMMA = 1, LEVELS = 4 } },
}

local folder = arg[0]:match("^.*/") or ""
local library <close> = assert(heddle.module { file = folder .. "tonemap.ispc" })
print("the library asks for " .. table.concat(assert(library:reflect_keys()), ", "))

for _, variant in ipairs(VARIANTS) do
  local module <close> = assert(library:clone())
  assert(module:run("release", { reflect = variant.reflect }))
  local program <close> = assert(module:load())

  local pixels = heddle.buffer("float", { 0.25, 1, 3 })
  program.exports.tonemap(pixels, #pixels)
  print(("%-8s %.2f %.2f %.2f"):format(variant.name, table.unpack(pixels:totable())))
end
