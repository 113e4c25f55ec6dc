-- Splits response files and ISPC_ARGS into words.
local check = require "heddle.check"
local native = require "heddle.native"

local response_files = {}

local MOST_FILES, MOST_BYTES = 1000, 16 << 20

--- Quotes of either kind keep spaces, as in ISPC. A backslash is an ordinary character, except
--- before one that CMake escapes.
---@param text string
---@param what string
---@return string[]
function response_files.split(text, what)
  local words, word, quote = {}, nil, nil
  local position = 1
  while position <= #text do
    local escaped = text:match("^\\([\"'$` ])", position)
    local piece = escaped or text:match("^[^%s\"'\\]+", position) or text:sub(position, position)
    position = position + (escaped and 2 or #piece)
    if not escaped and not quote and piece:find("^%s") then
      words[#words + 1], word = word and table.concat(word), nil
    elseif not escaped and (piece == quote or not quote and piece:find("^[\"']")) then
      word, quote = word or {}, not quote and piece or nil
    else
      word = word or {}
      word[#word + 1] = piece
    end
  end
  if quote then
    check.fail("%s has a quote that is never closed", what)
  elseif text:find("\0", 1, true) then
    check.fail("%s holds a zero byte", what)
  end
  words[#words + 1] = word and table.concat(word)
  return words
end

--- Replaces each @FILE by the words in that file, which may name more.
---@param words string[]
---@return string[]
function response_files.expand(words)
  local expanded, files, bytes_left = {}, 0, MOST_BYTES
  local function add(word)
    local path = word:match("^@(.*)")
    if not path then
      expanded[#expanded + 1] = word
      return
    end
    local what = ("response file '%s'"):format(path)
    local file, problem = io.open(path, "rb")
    local text
    if file then
      text, problem = file:read(bytes_left + 1)
      file:close()
    end
    if problem then
      check.fail("cannot read %s: %s", what, problem:match("[^:]*$"):match("^ ?(.*)"))
    end
    files, bytes_left = files + 1, bytes_left - #(text or "")
    if files > MOST_FILES then
      check.fail("%s names itself, or more than %d are read", what, MOST_FILES)
    elseif bytes_left < 0 then
      check.fail("the response files hold more than %d MiB", MOST_BYTES >> 20)
    end
    local words_text, encoding = native.find_text(text or "")
    if encoding then
      check.fail("%s is in %s; save it as UTF-8", what, encoding)
    end
    for _, inner in ipairs(response_files.split(words_text, what)) do
      add(inner)
    end
  end
  for _, word in ipairs(words) do
    add(word)
  end
  return expanded
end

return response_files
