-- How the command shows diagnostics.
local messages = {}

local COLOURS = { error = 31, warning = 35, performance = 35, note = 36 }

---@param diagnostic heddle.Diagnostic
---@param text string
---@return string
local function in_colour(diagnostic, text)
  local cause = text:find(": " .. diagnostic.message, 1, true) or #text
  local colour = COLOURS[diagnostic.severity]
  return ("\27[1;%dm%s\27[0m%s"):format(colour, text:sub(1, cause), text:sub(cause + 1))
end

--- What several targets all say is shown once. A note goes with the diagnostic before it.
---@param settings heddle.Settings
---@param diagnostics heddle.Diagnostic[]
function messages.show(settings, diagnostics)
  local seen, errors, is_shown = {}, 0, true
  for _, diagnostic in ipairs(settings.is_quiet and {} or diagnostics) do
    local text = (diagnostic.file and "" or "heddle: ") .. diagnostic.text
    if diagnostic.severity ~= "note" then
      is_shown, seen[text] = not seen[text], true
    end
    if is_shown and diagnostic.severity == "error" then
      errors = errors + 1
      is_shown = errors <= (settings.error_limit or errors)
    end
    if is_shown then
      io.stderr:write((settings.is_coloured and in_colour(diagnostic, text) or text) .. "\n")
    end
  end
end

return messages
