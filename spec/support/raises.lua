-- Asserts that a call raises an error whose message holds `part`.
local assert = require "luassert"

return function(part, action, ...)
  local succeeded, message = pcall(action, ...)
  assert.is_false(succeeded)
  assert.matches(part, message, 1, true)
end
