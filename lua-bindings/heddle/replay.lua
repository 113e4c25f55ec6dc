-- Reports to a context what was first reported elsewhere.
local native = require "heddle.native"

---@param context heddle.native.Context
---@param diagnostics heddle.Diagnostic[]
---@param seen? table<string, true> texts to leave out, which gains the others
return function(context, diagnostics, seen)
  for _, d in ipairs(diagnostics) do
    if not (seen and seen[d.text]) then
      native.cache.replay(context, d.severity, d.file, d.line, d.column, d.message, d.text)
    end
    if seen then
      seen[d.text] = true
    end
  end
end
