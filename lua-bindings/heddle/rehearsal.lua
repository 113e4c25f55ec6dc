-- Guards a compile that is not isolated against IR that its pipeline links. That comes to light
-- only halfway, so the compile waits there while a child process goes through all of it.
local lazy = require "heddle.lazy"

---@module "heddle.child"
local child = lazy "heddle.child"
---@module "heddle.isolation"
local isolation = lazy "heddle.isolation"
---@module "heddle.libdevice"
local libdevice = lazy "heddle.libdevice"

---@class heddle.Rehearsal
---@field package work fun()? the whole compile; nil if no child need try it
---@field package is_done? boolean so a later link is tried alone
---@field package thread thread
---@field package outer heddle.Rehearsal?
local Rehearsal = {}
Rehearsal.__index = Rehearsal

--- The contexts that hold such IR. Their later steps are isolated.
---@type table<heddle.native.Context, true>
Rehearsal.has_linked = setmetatable({}, { __mode = "k" })

--- A pipeline may yield, and let another compile run meanwhile.
---@type table<thread, heddle.Rehearsal?>
local running = setmetatable({}, { __mode = "k" })

--- It is this coroutine's until it is closed.
---@param work fun()?
---@return heddle.Rehearsal
function Rehearsal.offer(work)
  local thread = coroutine.running()
  running[thread] =
    setmetatable({ work = work, thread = thread, outer = running[thread] }, Rehearsal)
  return running[thread]
end

function Rehearsal:__close()
  running[self.thread] = self.outer
end

--- Returns the function with which the running compile's pipeline links what a module lacks.
---@param unit heddle.Unit
---@param module heddle.native.Module
---@return fun(file: string): boolean?
function Rehearsal.linker(unit, module)
  local self = running[coroutine.running()]
  return function(file)
    local work = self and self.work
    if not (self and work) or libdevice.is_toolkits(file) or child.is_inside then
      return module:link_ir(file, nil, true)
    end
    local has_linked = isolation.run(unit.context, unit.request, file, function()
      -- This comes first, as a script that keeps state may not link a second time.
      local succeeded = module:link_ir(file, nil, true)
      if succeeded and child.is_inside and not self.is_done then
        local _, problem = pcall(work)
        if isolation.is_yield(problem) then
          error(problem, 0)
        end
      end
      return succeeded
    end, function(succeeded)
      return succeeded
    end)
    self.is_done = true
    Rehearsal.has_linked[unit.context] = has_linked or Rehearsal.has_linked[unit.context]
    return has_linked
  end
end

return Rehearsal
