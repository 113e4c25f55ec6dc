-- Calls the methods of a pass at random. Whatever it does, the process must live, and a module that
-- is accepted must be one that LLVM reads back and the other passes can take.
-- HEDDLE_FUZZ_SEEDS=FIRST-LAST runs other seeds.
local heddle = require "heddle"
local utils = require "pl.utils"

local SAMPLE = assert(utils.readfile("spec/lua_passes/sample.ll"))
local FIRST, LAST = (os.getenv("HEDDLE_FUZZ_SEEDS") or "1-300"):match("(%d+)-(%d+)")

-- The receiver and arguments that give each method a fair chance: the run, a function, a global,
-- a block, an instruction, a phi, a constant, any value, one like the last, a type, a number, a
-- word or a list. One time in ten, anything at all takes their place.
local SHAPES = {
  R = "functions globals unreachable ret",
  Rw = "find type string",
  Rtt = "struct_type function_type variadic_type",
  Rwt = "declare global",
  Rwc = "global",
  Ri = "position",
  Rb = "position br",
  Riw = "warn warn_slow note",
  Riv = "if_else",
  Rvl = "add sub mul udiv sdiv urem srem shl lshr ashr and or xor fadd fsub fmul fdiv frem",
  Rv = "fneg freeze ret",
  Rwvl = "icmp fcmp",
  Rwvn = "atomicrmw",
  Rvvl = "select",
  Rvt = "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint inttoptr bitcast "
    .. "addrspacecast splat",
  Rt = "alloca phi",
  Rtv = "load",
  Rvv = "store",
  Rfv = "call",
  Rtvnn = "getelementptr",
  Rtvv = "getelementptr",
  Rvn = "extractelement extractvalue",
  Rvvn = "insertelement insertvalue",
  Rvlc = "shufflevector",
  Rvbb = "cond_br",
  Rvbnb = "switch",
  Rwtl = "intrinsic",
  Rwtll = "intrinsic",
  v = "type callee value_type users kind name opcode predicate const_string const_int const_float "
    .. "exists location",
  i = "block func next previous arguments operands cases elements alignment split erase",
  c = "operands elements",
  b = "terminator instructions successors predecessors erase",
  f = "blocks instructions arguments add_block erase",
  g = "initializer erase",
  p = "incoming",
  t = "element result zero poison undef members class bits length size alignment",
  tn = "vector array const",
  tL = "const",
  ["in"] = "operand set_alignment",
  vw = "calls is set set_name",
  inv = "set_operand",
  inb = "set_operand",
  pvb = "add_incoming",
  pb = "remove_incoming",
  vl = "replace replace_uses match",
  bb = "replace_uses",
}
local CALLS = {}
for shape, names in pairs(SHAPES) do
  for name in names:gmatch("%S+") do
    CALLS[#CALLS + 1] = { name = name, shape = shape }
  end
end
table.sort(CALLS, function(a, b)
  return a.name .. " " .. a.shape < b.name .. " " .. b.shape
end)

local WORDS = utils.split([[
  i1 i8 i32 i64 i128 i7 ptr float double half void eq slt oge add xchg nsw nuw exact fast nnan
  volatile inbounds constant internal noinline optnone declaration leaf loop key second fresh other
  llvm.smax llvm.sqrt llvm.ctlz llvm.assume llvm.trap llvm.memcpy llvm.vector.reduce.add llvm.used
  llvm.masked.load llvm.lifetime.start llvm.localrecover llvm.expect llvm.experimental.deoptimize]])
local DETAILS = {
  icmp = { "eq", "slt" },
  fcmp = { "oge", "une" },
  atomicrmw = { "add", "xchg" },
  intrinsic = { "llvm.smax", "llvm.sqrt", "llvm.ctpop", "llvm.expect", "llvm.vector.reduce.add" },
}
local NUMBERS = { 0, 0, 1, 1, 2, 3, 4, 4, 8, -1, 0.5, 0 / 0, 256, 1 << 32, math.mininteger, true }
local KINDS = { ["function"] = "fv", global = "gv", block = "b", instruction = "iv", type = "t" }
KINDS.constant, KINDS.argument, KINDS.other = "cv", "v", "v"

local function pick(list)
  return list[1] and list[math.random(#list)]
end

--- The handles that a pass has come across, by the letters above.
local Pool = {}
Pool.__index = Pool

function Pool.new(run, stale)
  local self = setmetatable({ run = run, seen = {}, like = {}, any = { run, {}, type } }, Pool)
  self.lists = { R = { run }, n = NUMBERS }
  self.any[#self.any + 1] = stale
  for _, name in ipairs { "i1", "i32", "i64", "float", "double", "ptr" } do
    self:add { run:type(name), run:type(name):zero(), run:type(name):vector(4):zero() }
  end
  self:add(run:globals())
  self:add(run:functions())
  -- Code can use the values of one function only, so most are of the same one.
  local func = run:find(pick { "leaf", "loop", "jumps" })
  self:add { func:arguments(), func:blocks(), func:instructions() }
  return self
end

local function append(lists, key, value)
  lists[key] = lists[key] or {}
  table.insert(lists[key], value)
end

function Pool:add(value)
  if type(value) == "table" then
    for i = 1, math.min(#value, 50) do
      self:add(value[i])
    end
  elseif getmetatable(value) == "heddle.handle" and not self.seen[value] and value:exists() then
    self.seen[value], self.any[#self.any + 1] = true, value
    local letters = KINDS[value:kind()]
    for letter in letters:gmatch(".") do
      append(self.lists, letter, value)
    end
    if letters:find("v") then
      append(self.like, value:type(), value)
      append(self.lists, value:opcode() == "phi" and "p" or "unused", value)
      self:add(value:type())
    end
  end
end

function Pool:draw(letter, last, method)
  if math.random(10) == 1 then
    return pick(pick { self.any, self.any, NUMBERS, WORDS, {} })
  elseif letter == "w" then
    return pick(DETAILS[method] or WORDS)
  elseif letter == "L" then
    return { self:draw("n"), self:draw("n"), self:draw(pick { "n", "c" }), self:draw("n") }
  elseif letter == "l" then
    local has_type, type = pcall(function()
      return last:kind() == "type" and last or last:type()
    end)
    return pick(has_type and self.like[type] or NUMBERS)
  elseif letter == "v" and math.random(2) == 1 then
    return pick(self.like[pick(self.lists.t)] or self.lists.v)
  end
  return pick(self.lists[letter] or {})
end

--- Puts the builder somewhere that has room for the call.
function Pool:position(call)
  local place = pick(self.lists.i)
  if call.shape:find("^R.*b") or call.name == "ret" or call.name == "unreachable" then
    place = place:func():add_block()
    self:add(place)
  end
  self.run:position(place)
end

--- Makes one call, and counts it in `accepted` unless it raises.
function Pool:call(accepted)
  local call, arguments = pick(CALLS), {}
  for i = 1, #call.shape do
    arguments[i] = self:draw(call.shape:sub(i, i), arguments[i - 1], call.name)
  end
  if math.random(4) > 1 then
    pcall(self.position, self, call)
  end
  local method = (call.shape:find("^R") and self.run or self.lists.t[1])[call.name]
  local succeeded, result = pcall(assert(method), table.unpack(arguments, 1, #call.shape))
  if succeeded then
    accepted[call.name] = true
    self:add(result)
    local _ = math.random(20) == 1 and tostring(result)
  end
end

describe("random calls from a pass", function()
  it("never crash, and never leave invalid IR unnoticed", function()
    local accepted, outcomes, stale = {}, { [true] = 0, [false] = 0 }, nil
    for seed = tonumber(FIRST), tonumber(LAST) do
      math.randomseed(seed)
      local pool
      local calls = pick { 1, 4, 20, 400 }
      local function act(run)
        pool = pool or Pool.new(run, stale)
        for _ = 1, calls do
          pool:call(accepted)
        end
        return math.random(40) == 1 and pick(pool.lists.v) or nil
      end
      local pass = heddle.pass { name = "fuzz", [pick { "rewrite", "run_function", "run" }] = act }
      local module <close> = assert(heddle.module { ir = SAMPLE, isolate = false })
      local succeeded, diagnostics = module:run(function(p)
        p:run(pass)
      end)
      outcomes[succeeded or false] = outcomes[succeeded or false] + 1
      if succeeded then
        local copy <close>, problems =
          heddle.module { ir = assert(module:emit("bitcode")), isolate = false }
        assert(copy, ("seed %d: %s"):format(seed, problems))
        assert(module:run("reflect,scalarize-phis,lower-packed,preselect"))
      else
        assert.matches("^pass 'fuzz'", diagnostics[#diagnostics].message)
      end
      stale = pick(pool.lists.v)
    end

    -- The walk is worth something only if it gets past the checks.
    assert.is_true(outcomes[true] > 10 and outcomes[false] > 10)
    local missed = {}
    for _, call in ipairs(CALLS) do
      missed[#missed + 1] = not accepted[call.name] and call.name or nil
    end
    assert(#missed <= 3, table.concat(missed, " "))
  end)
end)
