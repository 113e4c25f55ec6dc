-- The passes that compile particles.ispc. Save a change, and watch the kernel's time.
local heddle = require "heddle"

-- Try "debug" in place of "release".
return heddle.edit("release", {
  { after = "lower-gang", run = "reassociate,gvn" },
})
