-- Counts what a kernel's machine code holds, from the text of `cuobjdump -sass -res-usage`.

---@class SassCounts
---@field instructions integer bar the subroutines for slow divisions and roots
---@field inner integer instructions in the longest loop that holds no other
---@field registers integer
---@field stack integer bytes of local memory
---@field loads integer from global or generic addresses
---@field cached integer those by way of the read-only cache
---@field wide integer loads and stores of 64 or 128 bits
---@field stores integer
---@field syncs integer votes, shuffles and barriers

local SYNCS = { VOTE = 1, VOTEU = 1, SHFL = 1, BAR = 1, WARPSYNC = 1, REDUX = 1, MATCH = 1 }
local INSTRUCTION_BYTES = 16

--- The instructions of the kernel's own body, without their predicates.
---@param text string
---@return string[]
local function read_body(text)
  local body, first_subroutine = {}, math.huge
  for address, line in text:gmatch("/%*(%x+)%*/%s+([^;\n]*);") do
    local instruction, at = line:gsub("^@%S+%s+", ""), tonumber(address, 16)
    local target = tonumber(instruction:match("0x(%x+)%s*$") or "", 16)
    if at >= first_subroutine or (instruction:find("^BRA") and target == at) then
      break
    elseif instruction:find("^CALL") and target then
      first_subroutine = math.min(first_subroutine, target)
    end
    body[#body + 1] = instruction
  end
  return body
end

---@param body string[]
---@return integer
local function longest_inner_loop(body)
  local longest, last_top = 0, 0
  for i, instruction in ipairs(body) do
    local target = tonumber(instruction:match("^BRA.*0x(%x+)%s*$") or "", 16)
    local top = target and target // INSTRUCTION_BYTES + 1
    if top and top <= i and top >= last_top then
      longest, last_top = math.max(longest, i - top + 1), top
    end
  end
  return longest
end

---@param text string of a file with one kernel
---@return SassCounts
return function(text)
  local body = read_body(text)
  local registers, stack = text:match("REG:(%d+) STACK:(%d+)")
  local counts = {
    instructions = #body,
    inner = longest_inner_loop(body),
    registers = registers + 0,
    stack = stack + 0,
    loads = 0,
    cached = 0,
    wide = 0,
    stores = 0,
    syncs = 0,
  }
  local function count(field, holds)
    counts[field] = counts[field] + (holds and 1 or 0)
  end
  for _, instruction in ipairs(body) do
    local opcode, modifiers = instruction:match("^(%w+)(%S*)")
    local is_load, is_store = opcode == "LDG" or opcode == "LD", opcode == "STG" or opcode == "ST"
    count("loads", is_load)
    count("stores", is_store)
    count("cached", is_load and modifiers:find("CONSTANT"))
    count("wide", (is_load or is_store) and (modifiers:find("%.64") or modifiers:find("%.128")))
    count("syncs", SYNCS[opcode])
  end
  return counts
end
