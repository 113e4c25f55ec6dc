-- Finds a kernel's functions and instrumentation points, in the IR that the front end made of it.

---@param text string
---@return string
local function unescape(text)
  return (
    text:gsub("\\([\\%x]%x?)", function(code)
      return code:find("^\\") and code or string.char(tonumber(code, 16))
    end)
  )
end

---@param ir string
---@return heddle.ExplainedFunction[] functions by place; overloads are apart
---@return { file: string, line: integer }[] statements where calls of ISPCInstrument count a line
return function(ir)
  local nodes, calls, functions = {}, {}, {}
  local is_access = {}
  for text in ir:gmatch("[^\n]+") do
    local id, kind = text:match("^(!%d+) = [%a ]*!DI(%a+)%(")
    if id then
      local name = text:match('^[^"]*name: "(.-)"')
      local fields = text:gsub('".-"', "")
      nodes[id] = {
        kind = kind,
        name = name and unescape(name),
        scope = fields:match("scope: (!%d+)"),
        file = fields:match("file: (!%d+)"),
        line = tonumber(fields:match("line: (%d+)")),
      }
    elseif text:find("^@") then
      is_access[text:match("^%S+")] = text:find('c"gather\\00"') or text:find('c"scatter\\00"')
    elseif text:find("call void @ISPCInstrument(", 1, true) then
      calls[#calls + 1] = not is_access[text:match(", ptr (@[^,]+),")] and text:match("!dbg (!%d+)")
        or nil
    end
  end

  local by_place = {}
  ---@return heddle.ExplainedFunction
  local function function_of(scope)
    while scope.kind ~= "Subprogram" do
      scope = nodes[scope.scope]
    end
    local key = ("%s %s %s"):format(scope.file, scope.line, scope.name)
    if not by_place[key] then
      local line = math.max(scope.line or 1, 1)
      by_place[key] =
        { name = scope.name, file = nodes[scope.file].name, first = line, last = line }
      functions[#functions + 1] = by_place[key]
    end
    return by_place[key]
  end
  for _, node in pairs(nodes) do
    if node.kind == "Location" then
      local scope = nodes[node.scope]
      local owner = function_of(scope)
      node.file = nodes[scope.file].name
      owner.last = math.max(owner.last, node.file == owner.file and node.line or 0)
    end
  end
  table.sort(functions, function(a, b)
    if a.file ~= b.file then
      return a.file < b.file
    end
    return a.first < b.first or a.first == b.first and a.name < b.name
  end)
  for i, id in ipairs(calls) do
    calls[i] = nodes[id]
  end
  return functions, calls
end
