-- Compiles a program whose instrumentation points are counted, by lane_counts.c.
local native = require "heddle.native"
local tables = require "heddle.tables"

--- What one instrumentation point saw.
---@class heddle.Point
---@field file string
---@field line integer
---@field note string
---@field runs integer with any lane on
---@field empty_runs integer
---@field lanes integer those that were on, in all the runs

-- ISPCInstrument takes no pointer of the caller's, so each program gets one that adds its table.
local HOOK = [[
@counts = internal global [%d x i8] zeroinitializer, align 64
declare void @heddle_count(ptr, ptr, ptr, i32, i64)
define void @hook(ptr %%file, ptr %%note, i32 %%line, i64 %%mask) {
  call void @heddle_count(ptr @counts, ptr %%file, ptr %%note, i32 %%line, i64 %%mask)
  ret void
}
define ptr @table() {
  ret ptr @counts
}]]

--- The last result gives the points so far, and whether there were too many to count.
---@param request heddle.Request
---@param compile heddle.Compile
---@return heddle.Program?
---@return heddle.Diagnostic[]
---@return fun(): heddle.Point[], boolean
return function(request, compile)
  local hook, problems = compile {
    ir = HOOK:format(native.lane_counts.size),
    target = "sse2",
    pipeline = "debug",
    symbols = { heddle_count = native.lane_counts.count },
  }
  local exports = (hook or error(tostring(problems), 0)).exports
  local program, diagnostics = compile(tables.merge(request, {
    instrument = true,
    instruments_statements = true,
    symbols = tables.merge(request.symbols, { ISPCInstrument = exports.hook }),
  }))
  return program, diagnostics, function()
    return native.lane_counts.read(exports.table())
  end
end
