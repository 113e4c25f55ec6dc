---@meta heddle.processes
-- Describes processes.c to the language server.

--- An HdChildOutcome.
---@class heddle.processes.Outcome
---@field ending "finished"|"failed"|"stopped"|"blocked"|"refused"
---@field result string
---@field stdout string
---@field stderr string
---@field cause string
---@field step string
---@field fatal_message string

---@class heddle.processes
---@field start fun(context, is_bounded: boolean, work: fun(): string): function
---@field collect fun()
---@field is_interrupted fun(): boolean
---@field now fun(): number
---@field call_lower fun(bytes: integer, work: function, ...): any
---@field catch_interrupt fun(catches: boolean)
---@field take_interrupt fun(): boolean
---@field is_terminal fun(descriptor: integer): boolean
---@field real_path fun(path: string): string?
local processes = {}

return processes
