require("spec.support.docs").describe("docs/lua-passes.md")
