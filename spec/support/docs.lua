-- Runs the examples of a docs page as specs. The page's fenced blocks mean this:
--   A block whose first line is a comment that holds only a file name, as in `-- mine.lua`,
--     `// k.ispc` or `; in.ll`, is that file, for every example below it.
--   Any other `lua` block is a script for `heddle run`, and any other `sh` block is a shell script.
--     It runs in an empty folder that has those files and the repository's examples/.
--   A `text` block that is the next block after an example is all that it prints, on both streams.
--     There, `...` stands for any text and a run of blanks for any other. With no such block, the
--     example must print nothing. It must fail if the block shows "error:", and otherwise succeed.
--   A block marked as in "```lua fragment" is not run.
local Workspace = require "spec.support.workspace"
local assert = require "luassert"
local busted = require "busted"
local path = require "pl.path"
local tablex = require "pl.tablex"
local utils = require "pl.utils"

local docs = {}

local RUNNERS = { lua = "heddle run", sh = "sh -e" }

local function blocks_of(page)
  local blocks, heading, open = {}, nil, nil
  for number, line in ipairs(assert(utils.readlines(page))) do
    if open and line == "```" then
      blocks[#blocks + 1], open = open, nil
    elseif open then
      open.text = open.text .. line .. "\n"
    elseif line:find("^```") then
      open = { language = line:sub(4), text = "", line = number, heading = heading }
    else
      heading = line:match("^#+ (.*)") or heading
    end
  end
  return blocks
end

local function examples_of(page)
  local examples, files = {}, {}
  local blocks = blocks_of(page)
  for i, block in ipairs(blocks) do
    local name = block.text:match("^[-/;#]+ ([%w_/-]+%.%w+)\n")
    if name then
      files[name] = block.text
    elseif RUNNERS[block.language] then
      local following = blocks[i + 1] or {}
      block.output = following.language == "text" and following.text or ""
      block.files = tablex.copy(files)
      examples[#examples + 1] = block
    end
  end
  return examples
end

local function squeeze(text)
  return (("\n" .. text):gsub("[ \t]+", " "):gsub(" ?\n ?", "\n"))
end

local function shows(shown, printed)
  local pattern = squeeze(shown):gsub("%p", "%%%0"):gsub("%%%.%%%.%%%.", ".-")
  return squeeze(printed):find("^" .. pattern .. "$") ~= nil
end

--- Defines a spec for each example of a page, such as "docs/lua.md".
function docs.describe(page)
  busted.describe(page, function()
    local workspace = Workspace.new()
    local examples = examples_of(page)
    assert(#examples > 0, page .. " has no examples")

    for _, example in ipairs(examples) do
      busted.it(("runs line %d, under '%s'"):format(example.line, example.heading), function()
        for name, text in pairs(example.files) do
          workspace:write(name, text)
        end
        local script = "example." .. example.language
        workspace:write(script, example.text)
        local result = workspace:run(
          ("cp -R %s . && %s %s 2>&1"):format(
            utils.quote_arg(path.abspath("examples")),
            RUNNERS[example.language],
            script
          )
        )
        if not shows(example.output, result.output) then
          assert.equal(example.output, result.output)
        end
        assert.equal(not example.output:find("error:"), result.status == 0, result.output)
      end)
    end
  end)
end

return docs
