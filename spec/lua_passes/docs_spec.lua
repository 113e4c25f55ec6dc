-- The examples of docs/lua-passes.md.
require("spec.support.docs").describe("docs/lua-passes.md")
