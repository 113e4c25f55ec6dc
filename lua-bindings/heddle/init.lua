-- What `require "heddle"` returns. Bad source gives nil and diagnostics; misuse raises.
local Unit = require "heddle.unit"
local check = require "heddle.check"
local native = require "heddle.native"
local policies = require "heddle.policy"
local tables = require "heddle.tables"

local heddle = {
  version = native.version,
  buffer = native.buffer,
  frombytes = native.frombytes,
  null = native.null,
}

---@class heddle.Diagnostic
---@field severity "error"|"warning"|"performance"|"note"
---@field file string?
---@field line integer 0 when unknown
---@field column integer
---@field message string the cause alone
---@field text string the place, the cause, the source line and a caret
local Diagnostic = {}

function Diagnostic:__tostring()
  return self.text
end

local Diagnostics = {}

function Diagnostics:__tostring()
  local texts = {}
  for i, diagnostic in ipairs(self) do
    texts[i] = diagnostic.text
  end
  return table.concat(texts, "\n")
end

---@param context heddle.native.Context
---@return heddle.Diagnostic[]
local function diagnostics_of(context)
  local diagnostics = context:diagnostics()
  for _, diagnostic in ipairs(diagnostics) do
    setmetatable(diagnostic, Diagnostic)
  end
  return setmetatable(diagnostics, Diagnostics)
end

---@class heddle.Program
---@field exports table<string, function> each keeps the program alive
---@field package handle heddle.native.Program
local Program = { __name = "heddle.program" }
Program.__index = Program

--- Frees the code; after this, its exports raise. Closing twice does no harm.
function Program:close()
  check.expect(getmetatable(self) == Program, self, "the receiver of close", "a program")
  self.handle:close()
end
Program.__close = Program.close

--- A float's shortest usual spelling may lose bits.
---@param value string|number
---@return string
local function macro_body(value)
  local text = tostring(value)
  return math.type(value) == "float" and tonumber(text) ~= value and ("%.17g"):format(value) or text
end

--- Turns { N = 4, FAST = true } into what follows each -D.
---@type heddle.Checker
local function check_defines(value, what)
  local defines = {}
  for _, name in ipairs(tables.sorted_keys(check.table(value, what))) do
    local body, field = value[name], what .. "." .. check.string(name, "a key of " .. what)
    if type(body) == "string" or type(body) == "number" then
      defines[#defines + 1] = name .. "=" .. check.string(macro_body(body), field)
    else
      check.expect(type(body) == "boolean", body, field, "a string, a number or a boolean")
      defines[#defines + 1] = body and name or nil
    end
  end
  return defines
end

local request_fields = {
  source = check.bytes,
  file = check.string,
  name = check.string,
  defines = check_defines,
  include_paths = check.strings,
  target = policies.fields.extends,
  policy = policies.fields.extends,
  cpu = policies.fields.cpu,
  width = policies.fields.width,
  codegen_level = policies.fields.codegen_level,
  pipeline = policies.fields.pipeline,
  reflect = policies.fields.reflect,
  hide_warnings = check.boolean,
  hide_performance_warnings = check.boolean,
  warnings_are_errors = check.boolean,
}
local check_output = check.one_of("object", "assembly", "ir", "bitcode", "header", "preprocessed")

---@param options any
---@param fields table<string, heddle.Checker>
---@return table
local function check_request(options, fields)
  local request = check.fields(fields)(options, "options")
  if (request.source == nil) == (request.file == nil) then
    check.fail("options must give either source or file")
  elseif request.file and request.name then
    check.fail("options.name names a source, so it cannot go with options.file")
  end
  return request
end

--- Compiles a source and loads it into this process.
---@param options heddle.Request
---@return heddle.Program?
---@return heddle.Diagnostic[]
function heddle.compile(options)
  local request = check_request(options, request_fields)
  local context <close> = native.context(request)
  local handle, exports = Unit.new(context, request):load()
  local program = handle and setmetatable({ handle = handle, exports = exports }, Program)
  return program, diagnostics_of(context)
end

---@class heddle.Translation: heddle.Request
---@field emit heddle.Output

--- Compiles a source to the output that `options.emit` names.
---@param options heddle.Translation
---@return string?
---@return heddle.Diagnostic[]
function heddle.translate(options)
  local request = check_request(options, tables.merge(request_fields, { emit = check_output }))
  local kind = check_output(request.emit, "options.emit")
  local context <close> = native.context(request)
  local outputs = Unit.new(context, request):translate { kind }
  return outputs and outputs[kind], diagnostics_of(context)
end

--- Whether this machine can run code for a target.
---@param target string|heddle.Policy
---@return boolean
function heddle.supports(target)
  local policy = policies.resolve { target = request_fields.target(target, "the target") }
  local context <close> = native.context {}
  return policies.create_target(context, policy):runs_here()
end

return heddle
