-- Parses a command line from a table of flags, and writes the same table as help.
local check = require "heddle.check"

local arguments = {}

---@class heddle.Flag
---@field [integer] string its spellings
---@field value? string what its value is called, if it takes one
---@field default? string the value if none follows `=`
---@field joined? boolean the value may touch the flag, as in -DN=4
---@field help string
---@field field? string the setting that takes the value; with no value, it takes `constant` or true
---@field constant? any
---@field apply? fun(settings: table, value: string) does the work when there is no `field`

---@param flags heddle.Flag[]
---@param word string
---@return heddle.Flag? flag
---@return string? value what the word itself holds of one
local function find(flags, word)
  local name, value = word:match("^(%-%-[^=]+)=(.*)$")
  local joined, rest
  for _, flag in ipairs(flags) do
    for _, spelling in ipairs(flag) do
      if spelling == (name or word) then
        return flag, value
      elseif flag.joined and word:sub(1, #spelling) == spelling then
        joined, rest = flag, word:sub(#spelling + 1)
      end
    end
  end
  return joined, rest
end

--- Refuses a word that looks like a flag, and offers the nearest long one.
---@param flags heddle.Flag[]
---@param word string
local function refuse(flags, word)
  local known = {}
  for _, flag in ipairs(flags) do
    for _, spelling in ipairs(flag) do
      known[spelling] = spelling:find("^%-%-")
    end
  end
  check.fail("'%s' is not supported%s", word, check.suggestion(word:match("^[^=]*"), known))
end

--- Fills in `settings` and returns the words that are not flags. Raises on a bad command line.
---@param flags heddle.Flag[]
---@param words string[]
---@param settings table
---@return string[]
function arguments.parse(flags, words, settings)
  local operands, position = {}, 0
  local function next_word()
    position = position + 1
    return words[position]
  end

  for word in next_word do
    local flag, value = find(flags, word)
    if flag then
      local name = word:match("^[^=]*")
      if value and not flag.value then
        check.fail("'%s' takes no value", name)
      elseif flag.value then
        -- In `-o --pic`, the file was forgotten.
        local follower = words[position + 1]
        value = value
          or flag.default
          or (follower and not find(flags, follower) and next_word())
          or ""
        if value == "" then
          check.fail("'%s' needs a value: %s", name, flag.value)
        end
      end
      if flag.field then
        settings[flag.field] = value or flag.constant == nil or flag.constant
      elseif flag.apply then
        flag.apply(settings, value --[[@as string]])
      end
    elseif word:find("^%-.") then
      refuse(flags, word)
    else
      operands[#operands + 1] = word
    end
  end
  return operands
end

---@param flags heddle.Flag[]
---@return string
function arguments.help(flags)
  local lines = {}
  for i, flag in ipairs(flags) do
    local usage = table.concat(flag, ", ")
    if flag.default then
      usage = ("%s[=%s]"):format(usage, flag.value)
    elseif flag.value then
      usage = usage .. (flag[#flag]:find("^%-%-") and "=" or " ") .. flag.value
    end
    lines[i] = ("  %-27s %s\n"):format(usage, flag.help)
  end
  return table.concat(lines)
end

return arguments
