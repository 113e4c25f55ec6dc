-- Finds policies and pipelines, each given by a stock name, a file's path or the value itself.
local check = require "heddle.check"

local scripts = {}

---@alias heddle.ScriptKind "target"|"pipeline"

---@param reference string
---@return boolean
function scripts.is_path(reference)
  return reference:find("/", 1, true) ~= nil or reference:sub(-4) == ".lua"
end

--- Returns a checker that accepts a name, a path or a value of a type.
---@param value_type type
---@return heddle.Checker
function scripts.reference_to(value_type)
  return function(value, what)
    if type(value) == "string" then
      return check.string(value, what)
    end
    check.expect(type(value) == value_type, value, what, "a name, a path or a " .. value_type)
    return value
  end
end

--- Makes a path that one file gives start from that file's folder.
---@generic T
---@param reference T
---@param file string?
---@return T
function scripts.beside(reference, file)
  if file and type(reference) == "string" and scripts.is_path(reference) then
    return reference:find("^/") and reference or (file:match("^.*/") or "") .. reference
  end
  return reference
end

--- Returns the module that holds a stock script, or raises.
---@param kind heddle.ScriptKind
---@param name string
---@return string
function scripts.stock_module(kind, name)
  local prefix = "heddle." .. kind .. "s."
  if not package.preload[prefix .. name] then
    local known = {}
    for module in pairs(package.preload) do
      if module:sub(1, #prefix) == prefix then
        known[module:sub(#prefix + 1)] = true
      end
    end
    check.fail_unknown("unknown " .. kind, name, known)
  end
  return prefix .. name
end

--- A file is read afresh each time, so that a host sees edits.
---@param kind heddle.ScriptKind
---@param reference any
---@return any value
---@return string? file
function scripts.load(kind, reference)
  if type(reference) ~= "string" then
    return reference
  elseif not scripts.is_path(reference) then
    return (require(scripts.stock_module(kind, reference)))
  end
  local chunk, problem = loadfile(reference, "t")
  return (chunk or error(problem, 0))(), reference
end

return scripts
