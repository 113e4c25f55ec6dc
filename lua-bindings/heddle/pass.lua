-- Passes written in Lua, and the methods that are built on those of ir.c. Loaded on first use.
local check = require "heddle.check"
local native = require "heddle.native"
local tables = require "heddle.tables"

local OPCODES, Run, Handle = native.open_ir()
local FORMS = { "rewrite", "run_function", "run" }
local PATTERN_FIELDS = { predicate = true, callee = true, flag = true, as = true }

--- A value, a block or a type. docs/lua-passes.md lists the methods of both of these.
---@alias heddle.Handle any
---@alias heddle.PassRun any

---@class heddle.PassDefinition
---@field name string
---@field opcode? string
---@field settings? table<string, any> their names and defaults
---@field rewrite? fun(run: heddle.PassRun, instruction: heddle.Handle): heddle.Handle?
---@field run_function? fun(run: heddle.PassRun, func: heddle.Handle)
---@field run? fun(run: heddle.PassRun)

---@class heddle.Pass
---@field name string
---@field opcode string?
---@field form string
---@field callback function
---@field settings table<string, any>
local Pass = { __name = "heddle.pass" }
Pass.__index = Pass
require("heddle.trace").stand_ins[Pass] = "passes"

---@type heddle.Checker
local function check_opcode(value)
  return OPCODES[value] and value or check.fail_unknown("unknown opcode", value, OPCODES)
end

local check_definition = check.fields {
  name = check.string,
  opcode = check_opcode,
  settings = check.table,
  rewrite = check.callable,
  run_function = check.callable,
  run = check.callable,
}

---@param definition heddle.PassDefinition
---@return heddle.Pass
function Pass.new(definition)
  local fields = check_definition(definition, "pass")
  local name, forms = check.string(fields.name, "pass.name"), {}
  for _, form in ipairs(FORMS) do
    forms[#forms + 1] = fields[form] and form
  end
  if #forms ~= 1 then
    check.fail("pass '%s' must give one of rewrite, run_function and run", name)
  elseif fields.opcode and not fields.rewrite then
    check.fail("pass '%s' has an opcode, which only goes with rewrite", name)
  end
  return setmetatable({
    name = name,
    opcode = fields.opcode,
    form = forms[1],
    callback = fields[forms[1]],
    settings = tables.merge({ enabled = true }, fields.settings),
  }, Pass)
end

--- Checks the settings, and returns the work of running the pass, or nil if it is switched off.
---@param pass any
---@param settings any
---@param p heddle.PipelineRun
---@param module heddle.native.Module
---@param target heddle.native.Target
---@return heddle.Work?
function Pass.prepare(pass, settings, p, module, target)
  check.expect(getmetatable(pass) == Pass, pass, "a pass", "a name, or made by heddle.pass")
  local checkers = {}
  for name, default in pairs(pass.settings) do
    checkers[name] = function(value, what)
      check.expect(type(value) == type(default), value, what, "a " .. type(default))
      return value
    end
  end
  local check_settings = check.fields(checkers)
  settings = tables.merge(
    pass.settings,
    check_settings(p.policy.lua_passes[pass.name] or {}, "policy.lua_passes." .. pass.name),
    check_settings(settings or {}, pass.name)
  )
  if not settings.enabled then
    return nil
  end
  return function()
    return module:run_custom_pass(pass, {
      settings = settings,
      reflect = p.reflect,
      policy = p.policy,
      target = { name = p.policy.name, cpu = target:cpu(), width = p.policy.width },
      has = function(_, feature)
        return p:has(feature)
      end,
    })
  end
end

-- Lua's keywords cannot be the names of methods.
Run.band, Run.bor, Run.bxor, Run.gep = Run["and"], Run["or"], Run.xor, Run.getelementptr

--- Puts an if/else before an instruction, and returns the jump that ends each side.
---@param self heddle.PassRun
---@param instruction heddle.Handle
---@param condition heddle.Handle
---@return heddle.Handle then_end
---@return heddle.Handle else_end
function Run.if_else(self, instruction, condition)
  check.expect(condition:type() == self:type("i1"), condition, "a condition", "an i1")
  local head, func = instruction:split(), instruction:func()
  local yes, no = func:add_block("then"), func:add_block("else")
  local jump = head:terminator()
  self:position(jump)
  jump:erase()
  self:cond_br(condition, yes, no)
  local else_end = self:position(no):br(instruction:block())
  local then_end = self:position(yes):br(instruction:block())
  self:position(then_end)
  return then_end, else_end
end

---@param value heddle.Handle
---@param pattern any
---@param captures table<string, heddle.Handle>
---@return boolean
local function matches(value, pattern, captures)
  local kind = type(pattern)
  if kind == "string" then
    captures[pattern] = captures[pattern] or value
    return pattern == "_" or captures[pattern] == value
  elseif kind == "number" then
    return (value:const_int() or value:const_float()) == pattern
  elseif kind == "function" then
    return pattern(value) and true or false
  elseif kind ~= "table" then
    check.expect(kind == "userdata", pattern, "a pattern", "a table, a name, a number or a handle")
    return value == pattern
  end
  for key in pairs(pattern) do
    if type(key) ~= "number" and not PATTERN_FIELDS[key] then
      check.fail_unknown("a pattern has no field", key, PATTERN_FIELDS)
    end
  end
  if
    value:opcode() ~= check_opcode(pattern[1], "an opcode")
    or (pattern.predicate and value:predicate() ~= pattern.predicate)
    or (pattern.callee and not value:calls(pattern.callee))
    or (pattern.flag and not value:is(pattern.flag))
  then
    return false
  end
  local operands = value:operands()
  for i = 2, #pattern do
    if not operands[i - 1] or not matches(operands[i - 1], pattern[i], captures) then
      return false
    end
  end
  return not pattern.as or matches(value, pattern.as, captures)
end

--- Returns the values that a pattern names, or nil if it does not match.
---@param self heddle.Handle
---@param pattern any
---@return table<string, heddle.Handle>?
function Handle.match(self, pattern)
  local captures = {}
  local found = matches(self, pattern, captures)
  captures._ = nil
  return found and captures or nil
end

return Pass
