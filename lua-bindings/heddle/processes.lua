---@meta heddle.processes
-- Describes processes.c to the language server.

---@class heddle.processes
---@field start fun(work: fun(): string): fun(): string?, string?
---@field run fun(work: (fun(): string), seconds: number): string?, string?, is_cut_short: boolean?
---@field now fun(): number
---@field catch_interrupt fun(catches: boolean)
---@field take_interrupt fun(): boolean
---@field is_terminal fun(descriptor: integer): boolean
---@field real_path fun(path: string): string?
local processes = {}

return processes
