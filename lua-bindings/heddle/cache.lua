-- The disk cache. The options lead to an index, which lists what earlier compiles went on to read:
-- their files, and the questions of their traces. Where the files are unchanged, today's answers
-- complete the key of an entry.
local ReflectMap = require "heddle.reflect_map"
local Trace = require "heddle.trace"
local bounds = require "heddle.bounds"
local native = require "heddle.native"
local plain_data = require "heddle.plain_data"
local replay = require "heddle.replay"
local script_files = require "heddle.script_files"
local tables = require "heddle.tables"

local cache = {}

local store = native.cache
local DEFAULT_SIZE, MOST_VARIANTS = 1 << 30, 16
--- The variants of a family may each be decided by other keys.
local MOST_IN_FAMILY = 1024
--- Every other option is part of the key. What is asked of `reflect`, and what is read through
--- `read_file` or from `script_texts`, counts in their place; `symbols` are bound on loading.
--- Limits change no result.
local UNKEYED = [[cache cache_size reflect read_file script_texts symbols isolate time_limit
  memory_limit cancel script_seconds script_bytes]]

---@class heddle.CacheVariant
---@field files string
---@field questions string[]

---@class heddle.CacheEntry
---@field result any
---@field diagnostics heddle.Diagnostic[]
---@field scripts string[] the paths of those that were read
---@field asked table<string, true>
---@field has_run? boolean
---@field has_reflected? boolean

--- Each gives what `Trace.record` would now be given.
---@type table<heddle.Topic, fun(subject: string, request: heddle.Request): any>
local ANSWERERS = {
  script = function(path)
    return script_files.run(path)
  end,
  module = require,
  build = function(subject, request)
    return require("heddle.builder").calls(subject, request)
  end,
  reflect = function(key, request)
    return ReflectMap.look_up(request.reflect, key)
  end,
  reflect_keys = function(_, request)
    return type(request.reflect) ~= "function" and (request.reflect or {}) or nil
  end,
  libdevice = function()
    return require("heddle.libdevice").find()
  end,
  gpu = function()
    return (native.gpus()[1] or {}).cpu
  end,
}

---@param request heddle.Request
---@return table
local function keyed_options(request)
  local options = tables.merge(request, { gpu = request.gpu and request.gpu.cpu })
  options.build = request.build and true -- the calls that it makes count in its place
  for field in UNKEYED:gmatch("%S+") do
    options[field] = nil
  end
  return options
end

---@param index_key string
---@param variant heddle.CacheVariant
---@param answers table<string, string>
---@return string
local function entry_key(index_key, variant, answers)
  local parts = { string.pack("zss", "entry", index_key, variant.files) }
  for i, question in ipairs(variant.questions) do
    parts[i + 1] = string.pack("ss", question, answers[question])
  end
  return table.concat(parts)
end

---@param context heddle.native.Context
---@param request heddle.Request
---@param key string
---@return any
local function read(context, request, key)
  local text = store.read(context, request.cache, key)
  return text and plain_data.unpack(text)
end

--- The cache's own troubles are never errors.
---@param context heddle.native.Context
---@param request heddle.Request
---@param severity "warning"|"note"
---@param message string
local function remark(context, request, severity, message)
  if not request.hide_warnings then
    store.replay(context, severity, nil, 0, 0, message, severity .. ": " .. message)
  end
end

---@param context heddle.native.Context
---@param request heddle.Request
---@param key string
---@param value any
---@return boolean succeeded
local function write(context, request, key, value)
  local limit = request.cache_size or DEFAULT_SIZE
  local problem = store.write(context, request.cache, limit, key, plain_data.pack(value))
  if problem then
    local message = ("cannot write to the cache '%s': %s"):format(request.cache, problem)
    remark(context, request, "warning", message)
  end
  return not problem
end

--- Nil if the answers cannot be trusted. A script that raises here will do so again in the compile.
---@param request heddle.Request
---@param options table
---@param variant heddle.CacheVariant
---@return table<string, string>?
local function answer(request, options, variant)
  local probe, has_run_scripts = Trace.new(), type(request.reflect) == "function"
  probe.values[1] = options
  for _, question in ipairs(variant.questions) do
    local topic, subject = question:match("(.-):(.*)")
    local succeeded, value = pcall(ANSWERERS[topic], subject, request)
    if not succeeded then
      return nil
    end
    probe:add(topic, subject, value)
    has_run_scripts = has_run_scripts or topic == "script" or topic == "module"
  end
  if request.cache_version then
    return probe.answers
  elseif has_run_scripts then
    probe:check_values()
  end
  return not probe.unknown and probe.answers or nil
end

---@param context heddle.native.Context
---@param request heddle.Request
---@param options table as a trace watches them
---@param index_key string
---@return heddle.CacheEntry?
local function recall(context, request, options, index_key)
  local _ <close> = script_files.through(context)
  local forget_scripts = script_files.checkpoint(context)
  for _, variant in ipairs(read(context, request, index_key) or {}) do
    local answers = store.files_match(context, variant.files) and answer(request, options, variant)
    local entry = answers and read(context, request, entry_key(index_key, variant, answers))
    if entry then
      store.restore_files(context, variant.files)
      local scripts = script_files.paths(context)
      table.move(entry.scripts, 1, #entry.scripts, #scripts + 1, scripts)
      store.mark_from_cache(context)
      replay(context, entry.diagnostics)
      return entry
    end
    -- They may have changed the modules that they share, and the compile may not need them.
    forget_scripts()
  end
end

--- Two writers may lose each other's line of the index, which costs a compile and no more.
---@param context heddle.native.Context
---@param request heddle.Request
---@param index_key string
---@param trace heddle.Trace
---@param entry heddle.CacheEntry
local function keep(context, request, index_key, trace, entry)
  local variant = { files = store.save_files(context), questions = trace.questions }
  if not write(context, request, entry_key(index_key, variant, trace.answers), entry) then
    return
  end
  local index, spelling = { variant }, plain_data.pack(variant.questions)
  local most = request.varied and MOST_IN_FAMILY or MOST_VARIANTS
  for _, other in ipairs(read(context, request, index_key) or {}) do
    local is_same = other.files == variant.files and plain_data.pack(other.questions) == spelling
    index[#index + 1] = not is_same and #index < most and other or nil
  end
  write(context, request, index_key, index)
end

---@param context heddle.native.Context
---@param request heddle.Request
---@param trace heddle.Trace
---@return string? why the result of this compile cannot be kept
local function obstacle_of(context, request, trace)
  if request.observe then
    return "its steps are being observed"
  elseif store.has_read_clock(context) then
    return "the source uses __DATE__ or __TIME__"
  elseif trace.unknown and not request.cache_version then
    return trace.unknown .. "; a cache version would vouch for it"
  end
  return trace.obstacle
end

---@param request heddle.Request
---@param trace heddle.Trace
---@return heddle.Request
local function traced(request, trace)
  local inner, map = tables.merge(request, { trace = trace }), request.reflect
  inner.cache = nil
  inner.reflect = type(map) ~= "function" and (map or {})
    or function(key)
      local value = ReflectMap.look_up(map, key)
      trace:add("reflect", key, value)
      return value
    end
  return inner
end

--- Keys that nothing asks for are not part of the entry, so neither are the warnings of them.
---@param context heddle.native.Context
---@param request heddle.Request
---@param entry heddle.CacheEntry
---@return any result nil if there has been an error
local function conclude(context, request, entry)
  if entry.has_run then
    local map = ReflectMap.new(nil, request, entry.asked)
    map.has_run = entry.has_reflected
    map:finish(function(message)
      context:report("warning", message)
    end, false)
  end
  for _, diagnostic in ipairs(context:diagnostics()) do
    if diagnostic.severity == "error" then
      return nil
    end
  end
  return entry.result
end

--- Returns what `make` returns, or what it did for an equal request.
---@generic T
---@param context heddle.native.Context
---@param request heddle.Request with a `cache`
---@param product string names what is made
---@param make fun(request: heddle.Request): T? gives plain data, or nil after an error
---@return T?
function cache.fetch(context, request, product, make)
  local trace = Trace.new()
  local index_key = string.pack("zzs", "index", product, store.save_files(context))
    .. trace:watch(keyed_options(request), "options")
  trace.unknown = trace.unknown
    or request.host_passes and "a pass is written in C"
    or request.is_built and "a callback builds the kernel"
    or nil
  local entry = not obstacle_of(context, request, trace)
    and bounds.stage(recall)(context, request, trace.values[1], index_key)
  if entry then
    return conclude(context, request, entry)
  end

  local earlier = #context:diagnostics()
  local _ <close> = trace:enter()
  local result = make(traced(request, trace))
  if not result or context:should_stop() then
    return nil
  end
  local all = context:diagnostics()
  entry = {
    result = result,
    diagnostics = table.move(all, earlier + 1, #all, 1, {}),
    scripts = script_files.paths(context),
    asked = trace.asked,
    has_run = trace.has_run,
    has_reflected = trace.has_reflected,
  }
  result = conclude(context, request, entry)
  trace:check_values()
  local obstacle = obstacle_of(context, request, trace)
  if result and obstacle then
    remark(context, request, "note", "this compile is not cached, because " .. obstacle)
  elseif result then
    keep(context, request, index_key, trace, entry)
  end
  return result
end

return cache
