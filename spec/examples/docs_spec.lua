-- The examples of the reference pages.
local docs = require "spec.support.docs"

docs.describe("docs/lua-builder.md")
docs.describe("docs/node-graph.md")
docs.describe("docs/passes.md")
docs.describe("docs/pipelines.md")
docs.describe("docs/policies.md")
docs.describe("docs/reloading.md")
docs.describe("docs/remarks.md")
docs.describe("docs/specialization.md")
docs.describe("docs/tuning.md")
docs.describe("docs/tutorial.md")
