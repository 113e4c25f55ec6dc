-- Checks the options that a script gives to a compile.
local ReflectMap = require "heddle.reflect_map"
local Unit = require "heddle.unit"
local check = require "heddle.check"
local native = require "heddle.native"
local scripts = require "heddle.scripts"
local tables = require "heddle.tables"

local requests = {}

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

local input_fields = {
  source = check.bytes,
  ir = check.bytes,
  file = check.string,
  name = check.string,
  build = check.callable,
}

---@param input heddle.Input
---@param what string
---@return any
local function check_origin(input, what)
  local origins = (input.source and 1 or 0) + (input.ir and 1 or 0) + (input.file and 1 or 0)
  if origins > 1 or (origins == 0 and not input.build) then
    check.fail("%s must give either source or file or ir", what)
  elseif input.build and (Unit.is_ir(input) or Unit.is_lua(input)) then
    check.fail("%s.build can only add to ISPC source", what)
  elseif input.file and input.name then
    check.fail("%s.name names a source, so it cannot go with %s.file", what, what)
  end
  return input
end

local check_link = check.fields(tables.merge(input_fields, { only_needed = check.boolean }))

--- What is linked: a file's path, or a table.
---@type heddle.Checker
function requests.check_input(value, what)
  return check_origin(check_link(type(value) == "string" and { file = value } or value, what), what)
end

---@type heddle.Checker
local function check_gpu(value, what)
  check.expect(native.is_gpu(value), value, what, "a GPU from heddle.gpu or heddle.adopt_gpu")
  return value
end

--- A function stands in for the file system, and so does a table of texts by their paths.
---@type heddle.Checker
local function check_read_file(value, what)
  if type(value) == "function" then
    return value
  end
  check.expect(type(value) == "table", value, what, "a function or a table")
  local files = {}
  for path, text in pairs(value) do
    files[path] =
      check.bytes(text, ("%s['%s']"):format(what, check.string(path, "a key of " .. what)))
  end
  return function(path)
    return files[path]
  end
end

--- The context checks the values, as it takes their addresses.
local check_symbols = check.map(function(symbol)
  return symbol
end)

---@type heddle.Checker
local function check_folder(value, what)
  check.expect(check.string(value, what) ~= "", value, what, "a folder")
  return value
end

---@type heddle.Checker
local function check_seconds(value, what)
  check.expect(type(value) == "number" and value > 0, value, what, "a number of seconds above 0")
  return value
end

---@type heddle.Checker
local function check_observe(value, what)
  return check.fields(require("heddle.pipeline_observer").fields)(value, what)
end

--- Checks an option as a policy's field is checked. A hit in the cache may never load that module.
---@param field string
---@return heddle.Checker
local function as_in_policy(field)
  return function(value, what)
    return require("heddle.policy").fields[field](value, what)
  end
end

--- The options that can also be given to one run of a pipeline.
---@type table<string, heddle.Checker>
requests.run_fields = { reflect = ReflectMap.check, observe = check_observe }

---@type table<string, heddle.Checker>
requests.fields = tables.merge(input_fields, requests.run_fields, {
  link = check.list(requests.check_input),
  defines = check_defines,
  include_paths = check.strings,
  read_file = check_read_file,
  disable_assertions = check.boolean,
  debug_info = check.boolean,
  dwarf_version = check.one_of(2, 3, 4, 5),
  instrument = check.boolean,
  remarks = check.boolean,
  specialize = require("heddle.specialize").check,
  llvm_intrinsics = check.boolean,
  wrap_signed_int = check.boolean,
  math_lib = check.one_of("default", "fast", "system"),
  fast_math = check.one_of("legacy", "balanced", "aggressive"),
  disable_fma = check.boolean,
  deterministic = check.boolean,
  target = scripts.reference_to("table"),
  policy = scripts.reference_to("table"),
  cpu = check.string,
  gpu = check_gpu,
  symbols = check_symbols,
  width = as_in_policy("width"),
  codegen_level = as_in_policy("codegen_level"),
  pipeline = scripts.check_steps,
  cache = check_folder,
  cache_size = check.range(1, math.maxinteger),
  cache_version = check.string,
  isolate = check.boolean,
  time_limit = check_seconds,
  memory_limit = check.range(1, math.maxinteger),
  cancel = check.callable,
  script_seconds = check_seconds,
  script_bytes = check.range(1, math.maxinteger),
  hide_warnings = check.boolean,
  hide_performance_warnings = check.boolean,
  warnings_are_errors = check.boolean,
})

---@param options any
---@param more_fields? table<string, heddle.Checker>
---@return table
function requests.check(options, more_fields)
  local fields = tables.merge(requests.fields, more_fields)
  local request = check_origin(check.fields(fields)(options, "options"), "options")
  if request.memory_limit and request.isolate == false then
    check.fail("options.memory_limit needs a child process, but options.isolate is false")
  end
  return request
end

return requests
