-- The build under test, and the programs in it.
local path = require "pl.path"
local utils = require "pl.utils"

local built = { folder = path.abspath(os.getenv("HEDDLE_BUILD") or "build") }
built.is_sanitized = built.folder:find("sanitize$") ~= nil
--- What a C compiler needs in order to link with the build's libraries.
built.link_flags = built.is_sanitized and "-fsanitize=address,undefined" or ""

--- Returns all that a program of the build prints. It must succeed.
--- `environment` is assignments as the shell spells them.
function built.run(program, arguments, environment)
  local words = utils.quote_arg { built.folder .. "/bin/" .. program, table.unpack(arguments) }
  local process = assert(io.popen(("%s %s 2>&1"):format(environment or "", words)))
  local output = process:read("a")
  assert(process:close(), ("%s failed:\n%s"):format(program, output))
  return output
end

return built
