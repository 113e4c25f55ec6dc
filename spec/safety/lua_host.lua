-- What safety_host.c does, in one Lua state and with no child process. It lacks the first argument.
local heddle = require "heddle"

local reports <close> = assert(io.open(arg[1], "wb"))
for i = 2, #arg, 3 do
  local options = assert(load(("return { %s }"):format(arg[i + 2])))()
  options.file, options.emit = arg[i], arg[i + 1] ~= "load" and arg[i + 1] or nil
  options.isolate = false
  local returned, result, diagnostics =
    pcall(options.emit and heddle.translate or heddle.compile, options)
  local text = tostring(returned and diagnostics or result)
  assert(reports:write(returned and result and "ok\n" or "failed\n", text, "\0"):flush())
end

local program <close> = assert(heddle.compile {
  source = [[
    export void squares(uniform int x[], uniform int n) { foreach (i = 0 ... n) x[i] = i * i; }]],
})
local values = heddle.buffer("int32", 38)
program.exports.squares(values, 37)
for i = 1, #values do
  assert(values[i] == (i <= 37 and (i - 1) ^ 2 or 0))
end
