-- Seeded random LLVM programs with defined results. A program has one function for each seed, and
-- prints a line with the seed and that function's checksum. differential.lua runs it.
local Builder = require "spec.support.random.builder"
local statements = require "spec.support.random.control"
local types = require "spec.support.random.types"

local PRELUDE = [[
target triple = "x86_64-unknown-linux-gnu"
@memory = internal global [512 x i8] zeroinitializer, align 64
@one = private unnamed_addr constant [4 x i8] c"ONE\00"
@seven = private unnamed_addr constant [6 x i8] c"SEVEN\00"
@absent = private unnamed_addr constant [7 x i8] c"ABSENT\00"
@negative = private unnamed_addr constant [9 x i8] c"NEG_FOUR\00"
@far = private unnamed_addr addrspace(4) constant [6 x i8] c"SEVEN\00"
declare i32 @__nvvm_reflect(ptr)
declare i32 @personality(...)
declare void @begin(ptr, i64)
declare void @mix(i64)
declare void @report(ptr, i64)]]

--- Adds the parts of %x to the checksum.
local function write_hash(b, type)
  if type.fields then
    for i, field in ipairs(type.fields) do
      local part = b:emit("extractvalue %s %%x, %d", type, i - 1)
      b:line("call void %s(%s %s)", b.helper("hash", field), field, part)
    end
  elseif type.count then
    for i = 0, type.count - 1 do
      local lane = b:emit("extractelement %s %%x, i32 %d", type, i)
      b:line("call void %s(%s %s)", b.helper("hash", type.lane), type.lane, lane)
    end
  elseif type.kind == "ptr" then
    local address = b:emit("ptrtoint ptr %%x to i64")
    b:line("call void @mix(i64 %s)", b:emit("sub i64 %s, ptrtoint (ptr @memory to i64)", address))
  else
    local integer = types.int(type.bits)
    local bits = b:emit("bitcast %s %s to %s", type, b:settled(type, "%x"), integer)
    b:line(
      "call void @mix(i64 %s)",
      type.bits < 64 and b:emit("zext %s %s to i64", integer, bits) or bits
    )
  end
  b:line("ret void")
end

--- The text of a program for the seeds from `first` to `last`.
return function(first, last)
  local parts, wanted, named = { PRELUDE }, {}, {}
  local function helper(kind, type)
    local name = ('@"%s %s"'):format(kind, type)
    if not named[name] then
      named[name] = true
      table.insert(wanted, { name = name, kind = kind, type = type })
    end
    return name
  end
  local function add(format, ...)
    table.insert(parts, format:format(...))
  end

  for seed = first, last do
    math.randomseed(seed)
    local b = Builder.new(helper)
    b:line("call void @begin(ptr @memory, i64 %d)", seed)
    b:scoped(function()
      statements(b, 2)
    end)
    b:line("call void @report(ptr @memory, i64 %d)", seed)
    b:line("ret void")
    local attributes = Builder.chance(0.2) and "noinline optnone " or ""
    add("define void @seed%d() %spersonality ptr @personality {\n%s\n}", seed, attributes, b:body())
  end

  for _, one in ipairs(wanted) do -- grows, as a hash calls those of its parts
    if one.kind == "cell" then
      add("%s = internal global %s zeroinitializer", one.name, one.type)
    elseif one.kind == "same" then
      add("define %s %s(%s %%x) {\n  ret %s %%x\n}", one.type, one.name, one.type, one.type)
    else
      local b = Builder.new(helper)
      write_hash(b, one.type)
      add("define void %s(%s %%x) {\n%s\n}", one.name, one.type, b:body())
    end
  end

  add("define i32 @main() {")
  for seed = first, last do
    add("  call void @seed%d()", seed)
  end
  add("  ret i32 0\n}\n")
  return table.concat(parts, "\n")
end
