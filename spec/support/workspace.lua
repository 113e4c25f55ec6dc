-- A temporary folder in which a spec writes files and runs commands.
local busted = require "busted"
local dir = require "pl.dir"
local luassert = require "luassert"
local path = require "pl.path"
local utils = require "pl.utils"

local Workspace = {}
Workspace.__index = Workspace

local build = require("spec.support.built").folder

--- For the body of a `describe`: each of its specs finds the folder empty. Its name has a space.
function Workspace.new()
  local self = setmetatable({ build = build }, Workspace)
  busted.before_each(function()
    self.reserved = os.tmpname()
    self.root = self.reserved .. " folder"
    assert(dir.makepath(self.root))
  end)
  busted.after_each(function()
    assert(dir.rmtree(self.root))
    assert(os.remove(self.reserved))
  end)
  return self
end

function Workspace:path(name)
  return self.root .. "/" .. name
end

--- Returns the file's path.
function Workspace:write(name, text)
  assert(dir.makepath(path.dirname(self:path(name))))
  assert(utils.writefile(self:path(name), text, true))
  return self:path(name)
end

--- Returns nil if there is no such file.
function Workspace:read(name)
  return (utils.readfile(self:path(name), true))
end

--- Runs a shell command in the folder, with the built `heddle` on the path.
--- Returns { status, output, errors }.
function Workspace:run(command)
  local script = ("cd %s && PATH=%s:$PATH && { %s\n} 2>%s"):format(
    utils.quote_arg(self.root),
    utils.quote_arg(build .. "/bin"),
    command,
    utils.quote_arg(self.reserved)
  )
  local process = assert(io.popen(script))
  local output = process:read("a")
  local _, _, status = process:close()
  return { status = status, output = output, errors = utils.readfile(self.reserved, true) }
end

--- Returns the standard output of a command that must succeed in silence.
function Workspace:succeeds(command)
  local result = self:run(command)
  luassert.same({ 0, "" }, { result.status, result.errors })
  return result.output
end

--- For a command that must end with that status, say `part` and print nothing else.
function Workspace:fails(status, part, command)
  local result = self:run(command)
  luassert.matches(part, result.errors, 1, true)
  luassert.same({ status, "" }, { result.status, result.output })
end

return Workspace
