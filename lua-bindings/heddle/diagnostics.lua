-- Gives a context's diagnostics to a script.

---@class heddle.Diagnostic
---@field severity "error"|"warning"|"performance"|"note"
---@field file string?
---@field line integer 0 when unknown
---@field column integer
---@field message string the cause alone
---@field text string the place, the cause, the source line and a caret
local Diagnostic = {}

function Diagnostic:__tostring()
  return self.text
end

local Diagnostics = {}

function Diagnostics:__tostring()
  local texts = {}
  for i, diagnostic in ipairs(self) do
    texts[i] = diagnostic.text
  end
  return table.concat(texts, "\n")
end

---@param context heddle.native.Context|heddle.native.Live
---@return heddle.Diagnostic[]
return function(context)
  local diagnostics = context:diagnostics()
  for _, diagnostic in ipairs(diagnostics) do
    setmetatable(diagnostic, Diagnostic)
  end
  return setmetatable(diagnostics, Diagnostics)
end
