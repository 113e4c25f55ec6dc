-- What the specs of policies and of pipelines share: a kernel that shows what they chose.
local kernel = require "spec.support.kernel"
local raises = require "spec.support.raises"
local tablex = require "pl.tablex"

local PROBE = [[
  export uniform int width() { return programCount; }
  export uniform int keys() {
    return __nvvm_reflect("A") * 100 + __nvvm_reflect("B") * 10 + __nvvm_reflect("C");
  }]]

local function probe(name, options)
  local program <close> = kernel.compile(PROBE, options)
  return program.exports[name]()
end

--- Returns what `look` makes of the argument of a pipeline.
local function observe(options, look)
  local seen
  local function pipeline(p)
    seen = look(p)
  end
  kernel.translate("", "ir", tablex.union(options, { pipeline = pipeline }))
  return seen
end

local function refuses(part, options)
  raises(part, kernel.translate, PROBE, "ir", options)
end

local function run_on(ir, options)
  return kernel.translate(nil, "ir", tablex.union(options, { ir = ir }))
end

return { PROBE = PROBE, probe = probe, observe = observe, refuses = refuses, run_on = run_on }
