-- Seeded programs of nested control flow, each built both as kernel code and as Lua closures.
-- A lane must compute what it would alone, and a uniform store needs a lane to reach it.
local kernel = require "spec.support.kernel"
local masked = require "spec.support.masked"

local PROGRAMS = tonumber(os.getenv("HEDDLE_RANDOM_PROGRAMS")) or 24
local FIRST_SEED = tonumber(os.getenv("HEDDLE_RANDOM_SEED")) or 1
local DEPTH, MARKS = 4, 64

-- Each generator returns code and a closure over a lane's variables. A statement's closure returns
-- nil, "break", "continue" or "return". A scope holds the `uniform` and `varying` names in sight,
-- and the `jumps` that are allowed.
local Generator = {}
Generator.__index = Generator

function Generator:pick(list)
  return list[self.random(1, #list)]
end

function Generator:chance(one_in)
  return self.random(1, one_in) == 1
end

function Generator:name()
  self.names = self.names + 1
  return "v" .. self.names
end

function Generator:keyword(word)
  return self:chance(3) and "c" .. word or word
end

local function with(list, ...)
  local longer = { ... }
  return table.move(list, 1, #list, #longer + 1, longer)
end

local function inside(scope, jumps, rate, name)
  local inner =
    { uniform = scope.uniform, varying = scope.varying, jumps = jumps, depth = scope.depth + 1 }
  if name then
    inner[rate] = with(inner[rate], name)
  end
  return inner
end

local function jumps_with(scope, ...)
  local jumps = { ... }
  for _, jump in ipairs(scope.jumps) do
    jumps[#jumps + 1] = jump ~= jumps[1] and jump ~= jumps[2] and jump or nil
  end
  return jumps
end

function Generator:rate()
  return self:chance(3) and "uniform" or "varying"
end

--- A value from 0 to limit - 1.
function Generator:value(scope, rate, limit)
  local a, b, k = self:pick(scope[rate]), self:pick(scope.uniform), self.random(0, 9)
  return ("(%s + %s + %d) %% %d"):format(a, b, k, limit),
    function(v)
      return (v[a] + v[b] + k) % limit
    end
end

function Generator:condition(scope)
  local limit = self.random(2, 5)
  local code, value = self:value(scope, self:rate(), limit)
  local bound = self.random(1, limit - 1)
  code = ("%s < %d"):format(code, bound)
  if self:chance(4) then
    local other_code, other = self:condition(scope)
    local operator = self:pick { "&&", "||" }
    return ("(%s %s %s)"):format(code, operator, other_code),
      function(v)
        if operator == "&&" then
          return value(v) < bound and other(v)
        end
        return value(v) < bound or other(v)
      end
  end
  return code, function(v)
    return value(v) < bound
  end
end

function Generator:block(scope)
  local codes, steps = {}, {}
  for i = 1, self.random(1, 3) do
    codes[i], steps[i] = self:statement(scope)
  end
  if #scope.jumps > 0 and scope.depth > 0 and self:chance(scope.is_branch and 2 or 8) then
    local jump = self:pick(scope.jumps)
    codes[#codes + 1] = jump == "return" and "return r;" or jump .. ";"
    steps[#steps + 1] = function()
      return jump
    end
  end
  return "{\n" .. table.concat(codes, "\n") .. "\n}",
    function(v)
      for _, step in ipairs(steps) do
        local jump = step(v)
        if jump then
          return jump
        end
      end
    end
end

function Generator:assignment(scope)
  local target, source, k =
    self:pick { "r", "r", "y" }, self:pick(scope[self:rate()]), self.random(1, 99)
  return ("%s = (r * 5 + %s + %d) & 0xffff;"):format(target, source, k),
    function(v)
      v[target] = (v.r * 5 + v[source] + k) & 0xffff
    end
end

function Generator:store()
  if self:chance(2) then
    local mark = self.random(0, MARKS - 1)
    return ("m[%d] = 0;"):format(mark), function(v)
      v.m[mark] = 0
    end
  end
  return ("m[%d + programIndex] += y;"):format(MARKS),
    function(v)
      v.m[MARKS + v.lane] = v.m[MARKS + v.lane] + v.y
    end
end

function Generator:branch(scope)
  local inner = inside(scope, scope.jumps)
  inner.is_branch = true
  local test_code, test = self:condition(scope)
  local body_code, body = self:block(inner)
  local code, otherwise = ("%s (%s) %s"):format(self:keyword "if", test_code, body_code), nil
  if self:chance(2) then
    body_code, otherwise = self:block(inner)
    code = code .. " else " .. body_code
  end
  return code,
    function(v)
      local side = test(v) and body or otherwise
      return side and side(v)
    end
end

function Generator:loop(scope)
  local kind, rate, i = self:pick { "for", "while", "do" }, self:rate(), self:name()
  local bound_code, bound = self:value(scope, self:rate(), 4)
  local body_code, body = self:block(inside(scope, jumps_with(scope, "break", "continue"), rate, i))
  local shapes = {
    ["for"] = "$LOOP ($RATE int $I = 0; $I < $BOUND; $I++) $BODY",
    ["while"] = "{ $RATE int $I = -1; $LOOP (++$I < $BOUND) $BODY }",
    ["do"] = "{ $RATE int $I = 0; $LOOP $BODY while (++$I < $BOUND); }",
  }
  local fields =
    { LOOP = self:keyword(kind), RATE = rate, I = i, BOUND = bound_code, BODY = body_code }
  return shapes[kind]:gsub("%$(%u+)", fields),
    function(v)
      v[i] = 0
      while (kind == "do" and v[i] == 0) or v[i] < bound(v) do
        local jump = body(v)
        if jump == "break" or jump == "return" then
          return jump == "return" and jump or nil
        end
        v[i] = v[i] + 1
      end
    end
end

function Generator:switch(scope)
  local value_code, value = self:value(scope, self:rate(), 4)
  local labels, codes, bodies, place = { 0, 1, 2, "default" }, {}, {}, {}
  local inner = inside(scope, jumps_with(scope, "break"))
  inner.is_branch = true
  for i = 1, self.random(1, 3) do
    local label = table.remove(labels, self.random(1, #labels))
    codes[i], bodies[i] = self:block(inner)
    codes[i] = (label == "default" and label or "case " .. label) .. ": " .. codes[i]
    place[label] = i
  end
  return ("switch (%s) {\n%s\n}"):format(value_code, table.concat(codes, "\n")),
    function(v)
      for i = place[value(v)] or place.default or #bodies + 1, #bodies do
        local jump = bodies[i](v)
        if jump then
          return jump ~= "break" and jump or nil
        end
      end
    end
end

function Generator:lane_loop(scope)
  local name, is_active = self:name(), self:chance(2)
  local value_code, value = self:value(scope, "varying", 3)
  local body_code, body = self:block(inside(scope, { "continue" }, "uniform", name))
  local head = is_active and "foreach_active (%s) " or "foreach_unique (%s in %s) "
  return head:format(name, value_code) .. body_code,
    function(v)
      v[name] = is_active and v.lane or value(v)
      body(v)
    end
end

function Generator:statement(scope)
  local simple = { "assignment", "assignment", "store" }
  local nested = { "branch", "branch", "branch", "loop", "loop", "switch", "lane_loop" }
  local is_simple = self.random(1, DEPTH) <= scope.depth
  return self[self:pick(is_simple and simple or nested)](self, scope)
end

local function program(seed)
  local generator = setmetatable({ random = kernel.random(seed), names = 0 }, Generator)
  local scope = { uniform = { "u" }, varying = { "x", "y", "r" }, jumps = { "return" }, depth = 0 }
  local code, run = generator:block(scope)
  local name = "program_" .. seed
  return {
    "matches its scalar run for seed " .. seed,
    ("r = %s(x, u, m);"):format(name),
    function(x, c)
      local v = { x = x, y = c.lane, r = 1, u = c.u, m = c.m, lane = c.lane }
      return run(v) and v.r or v.r + v.y
    end,
    declare = ([[static noinline int %s(int x, uniform int u, uniform int m[]) {
      int y = programIndex, r = 1;
      %s
      return r + y;
    }]]):format(name, code),
  }
end

local cases = {}
for seed = FIRST_SEED, FIRST_SEED + PROGRAMS - 1 do
  cases[#cases + 1] = program(seed)
end
masked.describe("random control flow", cases)
