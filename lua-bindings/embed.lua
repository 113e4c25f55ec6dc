-- Writes Lua files as bytecode in a C file, at build time: lua embed.lua OUTPUT ROOT FILE...
-- Under ROOT, lua-bindings/heddle/x/y.lua becomes the module "heddle.x.y", and targets/x.lua
-- becomes "heddle.targets.x".

---@param bytes string
---@return string
local function c_initializer(bytes)
  return (
    bytes:gsub(".", function(byte)
      return byte:byte() .. (byte == "\0" and ",\n" or ",")
    end)
  )
end

local arrays, rows = {}, {}
for i = 3, #arg do
  local path = arg[i]:sub(#arg[2] + 2):gsub("^lua%-bindings/", "")
  local file <close> = assert(io.open(arg[i], "rb"))
  local source = file:read("a")
  -- The rest only tell the language server about C functions.
  if not source:find("^%-%-%-@meta") then
    local chunk = assert(load(source, "=" .. path, "t"))
    local module = "heddle." .. path:gsub("^heddle/", ""):gsub("%.lua$", ""):gsub("/", ".")
    local code = c_initializer(string.dump(chunk))
    arrays[#arrays + 1] = ("static const unsigned char code%d[] = {%s};\n"):format(i, code)
    rows[#rows + 1] = ("    {%q, code%d, sizeof code%d},\n"):format(module, i, i)
  end
end

local output = assert(io.open(arg[1], "wb"))
assert(output:write('#include "lua-bindings/binding.h"\n', table.concat(arrays)))
assert(output:write("const HdLuaScript hd_lua_scripts[] = {\n", table.concat(rows), "{0}};\n"))
assert(output:close())
