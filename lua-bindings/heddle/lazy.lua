-- Stands in for a module, and loads it when a field is first read. Each compile of a C host has a
-- new Lua state, so a hit in the cache should not pay for the modules that only a miss needs.

---@param name string
---@return any
return function(name)
  return setmetatable({}, {
    __index = function(_, field)
      return require(name)[field]
    end,
  })
end
