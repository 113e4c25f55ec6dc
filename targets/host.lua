-- The fastest stock policy that this machine runs, with its own instructions and costs.
---@type heddle.Policy
return {
  extends = require("heddle.policy").best_for("host"),
  name = "host",
  cpu = "host",
}
