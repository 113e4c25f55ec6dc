-- The kernel builder's types: descriptions that belong to no build, and that each build resolves.
local check = require "heddle.check"
local native = require "heddle.native"
local tables = require "heddle.tables"

local types = {}

---@class heddle.KernelType
---@field name string
---@field kind? string as in a heddle.Type; unknown for one that is spelled
---@field rate? "uniform"|"varying"
---@field is_const? boolean
---@field element? heddle.KernelType
---@field count? integer
---@field members? heddle.KernelField[]
---@field made_by string the builder's call
---@field base? heddle.KernelType what that call is given
---@overload fun(...: any): heddle.Node
local Type = { __name = "kernel type" }

---@alias heddle.TypeLike heddle.KernelType|string
---@alias heddle.KernelField { [1]: string, [2]: heddle.KernelType }

function Type:__tostring()
  return self.name
end

function Type.__eq(a, b)
  return getmetatable(a) == getmetatable(b) and a.name == b.name
end

Type.__call = native.keep_caller(function(self, ...)
  return require("heddle.builder.nodes").cast(self, ...)
end)

---@param fields table
---@return heddle.KernelType
function types.new(fields)
  return setmetatable(fields, Type --[[@as table]])
end

---@param value any
---@return boolean
function types.is_type(value)
  return getmetatable(value) == Type
end

--- A type, or its spelling.
---@param value any
---@param what string
---@return heddle.KernelType
function types.check(value, what)
  if type(value) == "string" then
    return types.new { made_by = "type", name = check.string(value, what) }
  end
  check.expect(types.is_type(value), value, what, "a type")
  return value
end

--- Members or parameters.
---@type heddle.Checker
types.check_fields = check.list(function(field, what)
  check.expect(type(field) == "table" and #field == 2, field, what, "a pair { name, type }")
  return { check.string(field[1], what .. "[1]"), types.check(field[2], what .. "[2]") }
end)

---@class heddle.Types
---@field [string] heddle.KernelType
local public = {}
types.public = public

local SCALARS = "void bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float double"
for name in SCALARS:gmatch("%S+") do
  public[name] = types.new { made_by = "type", name = name, kind = name }
end
public.int, public.uint = public.int32, public.uint32

--- Qualifiers are spelled in one order, so that equal types have equal names.
---@param made_by string
---@param value heddle.TypeLike
---@param change table
---@return heddle.KernelType
local function qualify(made_by, value, change)
  local base = types.check(value, "the argument of " .. made_by)
  local result = tables.merge(base, change, { made_by = made_by, base = base })
  local words = (result.is_const and "const " or "") .. (result.rate and result.rate .. " " or "")
  result.bare_name = result.bare_name or base.name
  result.name = base.kind == "pointer" and result.bare_name .. " " .. words:sub(1, -2)
    or words .. result.bare_name
  return types.new(result)
end

---@param base heddle.TypeLike
---@return heddle.KernelType
function public.uniform(base)
  return qualify("uniform", base, { rate = "uniform" })
end

---@param base heddle.TypeLike
---@return heddle.KernelType
function public.varying(base)
  return qualify("varying", base, { rate = "varying" })
end

---@param base heddle.TypeLike
---@return heddle.KernelType
function public.const(base)
  return qualify("const", base, { is_const = true })
end

---@param kind string
---@param value heddle.TypeLike
---@param suffix string
---@param count? integer
---@return heddle.KernelType
local function derive(kind, value, suffix, count)
  local element = types.check(value, "the argument of " .. kind)
  local name = element.name .. suffix
  return types.new {
    made_by = kind,
    kind = kind,
    base = element,
    element = element,
    name = name,
    count = count,
  }
end

local check_count = check.range(1, math.maxinteger)

---@param element heddle.TypeLike
---@return heddle.KernelType
function public.pointer(element)
  return derive("pointer", element, " *")
end

---@param element heddle.TypeLike
---@return heddle.KernelType
function public.reference(element)
  return derive("reference", element, " &")
end

---@param element heddle.TypeLike
---@param count? integer left out for a parameter, or for an initializer to decide
---@return heddle.KernelType
function public.array(element, count)
  count = count and check_count(count, "the length of an array")
  return derive("array", element, ("[%s]"):format(count or ""), count or 0)
end

---@param element heddle.TypeLike
---@param count integer
---@return heddle.KernelType
function public.vector(element, count)
  count = check_count(count, "the length of a vector")
  return derive("vector", element, ("<%d>"):format(count), count)
end

---@param name string
---@param members { [1]: string, [2]: heddle.TypeLike }[]
---@return heddle.KernelType
function public.struct(name, members)
  name, members = check.string(name, "a struct's name"), types.check_fields(members, "members")
  return types.new { made_by = "struct", kind = "struct", name = name, members = members }
end

--- A type as ISPC source spells it, such as one that the source declares.
---@param spelling string
---@return heddle.KernelType
function public.type(spelling)
  return types.check(check.string(spelling, "a type's spelling"), "")
end

return types
