---@meta heddle.processes
-- Describes processes.c to the language server. Only the command has it.

---@class heddle.processes
---@field start fun(work: fun(): string): fun(): string?, string?
local processes = {}

return processes
