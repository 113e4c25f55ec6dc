-- The fixed parts of the page that page.lua writes.
local STYLE = [[
:root { color-scheme: light dark; --back: #fff; --text: #1c1c1e; --quiet: #4d4d55; --panel: #f3f3f6;
  --rule: #c9c9d1; --link: #0b50c4; --good: #0d5c26; --fair: #6b4500; --poor: #8f0f12;
  --h1: #fff8e1; --h2: #ffedbd; --h3: #ffdca3; --h4: #ffc596; --h5: #ffab91 }
@media (prefers-color-scheme: dark) {
  :root { --back: #151518; --text: #ececf0; --quiet: #bcbcc6; --panel: #212126; --rule: #45454e;
    --link: #8ab8ff; --good: #8ee0a4; --fair: #f5d074; --poor: #ffbdb8;
    --h1: #292619; --h2: #3b311a; --h3: #52381a; --h4: #6b351a; --h5: #84281d }
}
html { scroll-padding-top: 7rem }
body { margin: 0; background: var(--back); color: var(--text);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
header { position: sticky; top: 0; z-index: 1; padding: .4rem 1rem; background: var(--panel);
  border-bottom: 1px solid var(--rule) }
main, footer { padding: 0 1rem 1rem }
fieldset { display: flex; flex-wrap: wrap; gap: .1rem 1rem; margin: 0; padding: 0; border: 0 }
legend { float: left; padding: 0; font-weight: 600 }
h1 { font-size: 1.3rem } h2 { font-size: 1.05rem } a { color: var(--link) }
code, pre, .line { font: 13px/1.5 ui-monospace, "DejaVu Sans Mono", monospace }
small, footer, pre i { color: var(--quiet) }
.good { color: var(--good) } .fair { color: var(--fair) } .poor { color: var(--poor) }
.legend { display: none; margin: .3rem 0 0; font-size: 13px }
.legend span { display: inline-block; padding: 0 .5em; border: 1px solid var(--rule) }
.part { content-visibility: auto; contain-intrinsic-height: auto 1950px }
.source { border: 1px solid var(--rule) }
.line { display: flex; padding-right: .5em }
.line > span { flex: none; width: 6ch; text-align: right; color: var(--quiet) }
.line > code { flex: 1; min-width: 0; padding-left: 3ch; text-indent: -3ch; white-space: pre-wrap }
.line > code::before { content: ""; display: inline-block; width: 3ch; text-indent: 1ch }
summary.line > code::before { content: "\25b8" / "" }
[open] > summary.line > code::before { content: "\25be" / "" }
.line > em { padding-left: 1em; font-style: normal }
.head { background: var(--panel) }
summary { cursor: pointer }
summary.line:hover { outline: 1px solid var(--rule); outline-offset: -1px }
summary:focus-visible,
summary.line:focus-visible { outline: 2px solid var(--link); outline-offset: -2px }
.more { padding: .3rem 1rem; background: var(--panel); border-block: 1px solid var(--rule) }
.more ul { margin: 0; padding: 0; list-style: none } .more li { margin: .2rem 0 }
pre { max-height: 22rem; margin: .2rem 0; overflow: auto }
.only .row:not(.said) { display: none }
@media (max-width: 640px) {
  html { scroll-padding-top: 1rem } header { position: static }
  main, footer { padding: 0 .4rem 1rem }
  .line { flex-wrap: wrap; padding-block: 2px } .line, .line > code { font-size: 11px }
  .line > em { flex-basis: 100%; text-align: right }
}
]]

local SCRIPT = [[
const only = document.getElementById("only");
function follow() {
  document.body.dataset.heat = document.querySelector("[name=heat]:checked").value;
  document.body.classList.toggle("only", only.checked);
}
function reveal(row) {
  if (!row || !row.matches("details.row")) return;
  if (!row.matches(".said")) only.checked = false;
  follow();
  row.open = true;
  row.firstChild.focus();
  row.scrollIntoView();
}
const named = hash => document.getElementById(hash.slice(1));
addEventListener("change", follow);
addEventListener("pageshow", () => { follow(); reveal(named(location.hash)); });
addEventListener("hashchange", () => reveal(named(location.hash)));
addEventListener("click", event => event.target.hash && reveal(named(event.target.hash)));
addEventListener("keydown", event => {
  if (event.ctrlKey || event.altKey || event.metaKey) return;
  const here = document.activeElement.closest(".row");
  if (event.key === "Escape" && here) { here.firstChild.focus(); here.open = false; }
  if (event.key !== "n" && event.key !== "p") return;
  const rows = [...document.querySelectorAll(".row")];
  if (event.key === "p") rows.reverse();
  const next = rows.slice(rows.indexOf(here) + 1).find(row => row.matches(".said"));
  if (next && here) here.open = false;
  reveal(next);
});
]]

local rules = {}
for letter in ("sirl"):gmatch(".") do
  local chosen = ("[data-heat=%s] "):format(letter)
  rules[#rules + 1] = ("%s.of-%s { display: block }\n"):format(chosen, letter)
  for level = 1, 5 do
    rules[#rules + 1] = ("%s.%s%d { background: var(--h%d) }\n"):format(
      chosen,
      letter,
      level,
      level
    )
  end
end

return {
  HEAD = [[
<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<style>
]] .. STYLE .. table.concat(rules) .. "</style>\n",
  FOOT = [[
</main><footer>Click a line, or press Enter on it, for its remarks and assembly. <kbd>n</kbd> and
<kbd>p</kbd> go to the next and previous line with remarks, and <kbd>Esc</kbd> closes it.
An instruction marked ~ lost its line when LLVM moved it, and is shown with its neighbours.</footer>
<script>
]]
    .. SCRIPT
    .. "</script></body></html>\n",
}
