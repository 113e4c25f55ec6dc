-- Checks that C files include only what their layer may see.
-- usage: lua5.4 tools/check_includes.lua FILE...   (paths from the project's root)

-- A folder of core includes only itself and those before it.
-- stylua: ignore
local ORDER = {
  "include", "base", "runtime", "target", "ir", "passes", "editor", "codegen",
  "sim", "sema", "parse", "builder", "spmd", "emit", "stdlib", "driver",
}
local WITHOUT_LLVM =
  { include = true, base = true, runtime = true, sema = true, parse = true, builder = true }
local LUA_HEADERS = { ["lua.h"] = true, ["lauxlib.h"] = true, ["lualib.h"] = true }

---@type table<string, integer>
local rank = {}
for index, folder in ipairs(ORDER) do
  rank[folder] = index
end

---@param header string
---@return boolean
local function is_llvm(header)
  return header:find("^llvm[-/]") ~= nil
end

--- Whether a header brings in LLVM, by itself or through other headers of the core.
---@param header string
---@param seen table<string, true>
---@return boolean
local function reaches_llvm(header, seen)
  local file <close> = not seen[header] and io.open("core/" .. header) or nil
  seen[header] = true
  for inner in (file and file:read("a") or ""):gmatch('#%s*include%s*[<"](.-)[>"]') do
    if reaches_llvm(inner, seen) then
      return true
    end
  end
  return is_llvm(header)
end

---@param folder string? the folder of core that includes the header, or nil outside the core
---@param header string
---@param quoted boolean
---@return string? fault
local function judge(folder, header, quoted)
  local first = header:match("^(.-)/")
  local owner = first == "heddle" and "include" or first
  if header:find("../", 1, true) then
    return "a relative path hides the layer"
  elseif not folder then
    local private = is_llvm(header) or (rank[owner] and owner ~= "include")
    return private and "outside core, only the public API is visible" or nil
  elseif LUA_HEADERS[header:match("[^/]*$")] then
    return "core never includes Lua"
  elseif quoted and not rank[owner] then
    return 'write it as "folder/file.h"'
  elseif rank[owner] and rank[owner] > rank[folder] then
    return ("%s comes after %s"):format(owner, folder)
  elseif WITHOUT_LLVM[folder] and reaches_llvm(header, {}) then
    return folder .. " uses no LLVM"
  end
end

local clean = true

---@param place string
---@param message string
local function report(place, message)
  io.stderr:write(place, ": error: ", message, "\n")
  clean = false
end

for _, path in ipairs(arg) do
  local folder = path:match("^core/(.-)/")
  if folder and not rank[folder] then
    report(path, "core/" .. folder .. " has no place in the include order")
  elseif not path:find("^spec/") then
    local number = 0
    for line in io.lines(path) do
      number = number + 1
      local bracket, header = line:match('^%s*#%s*include%s*([<"])(.-)[>"]')
      local fault = header and judge(folder, header, bracket == '"')
      if fault then
        report(path .. ":" .. number, header .. ": " .. fault)
      end
    end
  end
end
os.exit(clean)
