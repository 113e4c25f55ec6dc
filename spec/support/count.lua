-- How often a pattern matches in a text.
return function(text, pattern)
  return select(2, text:gsub(pattern, ""))
end
