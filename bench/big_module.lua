-- Large LLVM modules for timing passes: a unit of one pass's work, repeated in some shape.
local big_module = {}

--- In the text, # is the unit's number and $ its input. It leaves %out# at the end of block end#.
---@class Unit
---@field type string of its input and output
---@field text string

---@type table<string, Unit>
local UNITS = {
  reflect = {
    type = "i32",
    text = [[
  %answer# = call i32 @__nvvm_reflect(ptr @key)
  %new# = icmp sge i32 %answer#, 700
  br i1 %new#, label %yes#, label %no#
yes#:
  %a# = add i32 $, %n
  br label %end#
no#:
  %b# = mul i32 $, %n
  br label %end#
end#:
  %out# = phi i32 [ %a#, %yes# ], [ %b#, %no# ]
]],
  },
  ["scalarize-phis"] = {
    type = "{ i32, [2 x float] }",
    text = [[
  br label %test#
test#:
  %a# = extractvalue { i32, [2 x float] } $, 0
  %odd# = trunc i32 %a# to i1
  br i1 %odd#, label %yes#, label %end#
yes#:
  %b# = add i32 %a#, %n
  %c# = insertvalue { i32, [2 x float] } $, i32 %b#, 0
  br label %end#
end#:
  %out# = phi { i32, [2 x float] } [ %c#, %yes# ], [ $, %test# ]
]],
  },
  ["lower-packed"] = {
    type = "<4 x float>",
    text = [[
  %a# = load <4 x float>, ptr %p
  %b# = fmul <4 x float> %a#, $
  %c# = shufflevector <4 x float> %b#, <4 x float> $, <4 x i32> <i32 1, i32 6, i32 3, i32 0>
  %less# = fcmp olt <4 x float> %c#, %a#
  %d# = select <4 x i1> %less#, <4 x float> %b#, <4 x float> %c#
  store <4 x float> %d#, ptr %p
  br label %end#
end#:
  %out# = fadd <4 x float> %d#, %a#
]],
  },
  preselect = {
    type = "i64",
    text = [[
  %a# = getelementptr [8 x { i32, [8 x i64] }], ptr @table, i64 0, i64 $, i32 1, i32 %n
  %b# = load i64, ptr %a#
  store i64 %b#, ptr getelementptr (i8, ptr @table, i64 #)
  %c# = xor i64 %b#, ptrtoint (ptr @table to i64)
  br label %end#
end#:
  %out# = add i64 %c#, #000000000
]],
  },
}

local PRELUDE = [[
target triple = "nvptx64-nvidia-cuda"
@key = private constant [12 x i8] c"__CUDA_ARCH\00"
@table = external global [0 x i8]
declare i32 @__nvvm_reflect(ptr)
]]

--- What goes around a unit, at UNIT. T is the unit's type, and ^ the number of the unit before.
--- It takes %next^ and leaves %next#.
local WRAPPERS = {
  plain = "UNIT  %next# = freeze T %out#\n",
  skipped = [[
  br label %from#
from#:
  br i1 %flag, label %body#, label %join#
body#:
UNIT  br label %join#
join#:
  %next# = phi T [ %next^, %from# ], [ %out#, %end# ]
]],
  looped = [[
  br label %from#
from#:
  br label %body#
body#:
  %in# = phi T [ %next^, %from# ], [ %out#, %end# ]
UNIT  br i1 %flag, label %body#, label %exit#
exit#:
  %next# = phi T [ %out#, %end# ]
]],
  case = "case#:\nUNIT  br label %exit\n",
}

--- Returns the text of one unit in its wrapper, and the number of instructions there.
---@param unit Unit
---@param wrapper string
---@param input string
---@return string
---@return integer
local function wrap(unit, wrapper, input)
  local body = unit.text:gsub("%$", { ["$"] = input })
  local text = wrapper:gsub("UNIT", { UNIT = body }):gsub(" T ", " " .. unit.type .. " ")
  return text, select(2, ("\n" .. text):gsub("\n  ", ""))
end

---@param text string
---@param count integer
---@return string
local function numbered(text, count)
  local copies = {}
  for i = 1, count do
    copies[i] = text:gsub("[#^]", { ["#"] = i, ["^"] = i - 1 })
  end
  return table.concat(copies)
end

---@param unit Unit
---@param name string
---@param body string
---@param result string
---@return string
local function define(unit, name, body, result)
  local text =
    "define %s @%s(%s %%next0, ptr %%p, i32 %%n, i1 %%flag) {\nentry:\n%s  ret %s %s\n}\n"
  return text:format(unit.type, name, unit.type, body, unit.type, result)
end

--- One function, in which each unit takes the result of the one before.
---@param wrapper string
---@param input string
---@return fun(unit: Unit, instructions: integer, name: string?): string
local function chain(wrapper, input)
  return function(unit, instructions, name)
    local text, size = wrap(unit, wrapper, input)
    local count = instructions // size
    return define(unit, name or "f", numbered(text, count), "%next" .. count)
  end
end

local INSTRUCTIONS_IN_SMALL_FUNCTION = 50

---@type table<string, fun(unit: Unit, instructions: integer, name: string?): string>
local SHAPES = {
  line = chain(WRAPPERS.plain, "%next^"),
  phis = chain(WRAPPERS.skipped, "%next^"),
  loops = chain(WRAPPERS.looped, "%in#"),
}

function SHAPES.functions(unit, instructions)
  local one = SHAPES.line(unit, INSTRUCTIONS_IN_SMALL_FUNCTION, "f#")
  return numbered(one, instructions // select(2, one:gsub("\n  ", "")))
end

function SHAPES.switch(unit, instructions)
  local text, size = wrap(unit, WRAPPERS.case, "%next0")
  local count = instructions // size
  local frame = [=[
  switch i32 %%n, label %%exit [%s ]
%sexit:
  %%all = phi %s [ %%next0, %%entry ]%s
]=]
  local body = frame:format(
    numbered(" i32 #, label %case#", count),
    numbered(text, count),
    unit.type,
    numbered(", [ %out#, %end# ]", count)
  )
  return define(unit, "f", body, "%all")
end

big_module.PASSES = { "reflect", "scalarize-phis", "lower-packed", "preselect" }
big_module.SHAPES = { "functions", "line", "phis", "loops", "switch" }

---@param pass string
---@param shape string
---@param instructions integer
---@return string
function big_module.text(pass, shape, instructions)
  return PRELUDE .. SHAPES[shape](UNITS[pass], instructions)
end

return big_module
