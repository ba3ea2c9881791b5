// What the bars above and below the sheet say.

const byId = (id) => document.getElementById(id);
const WARNING_MS = 6000;
let warnedAt = -Infinity;

export function say(text, tone = "") {
  // A warning arrives a moment after the key press, and must outlast the next one.
  if (tone === "warning") warnedAt = performance.now();
  else if (performance.now() - warnedAt < WARNING_MS) return;
  Object.assign(byId("message"), { textContent: text, title: text, className: tone });
}

export function showStanding({ tally, disagreements, company, undo, problems, notice }) {
  const total = tally.accepted + tally.rejected + tally.pending || 1;
  const bar = byId("tally");
  bar.querySelector(".accepted").setAttribute("width", `${(100 * tally.accepted) / total}%`);
  bar.querySelector(".rejected").setAttribute("width", `${(100 * (tally.accepted + tally.rejected)) / total}%`);
  bar.querySelector("[data-count=pending]").textContent = tally.pending.toLocaleString("en");
  byId("disputes").textContent = disagreements || "";
  byId("company").textContent = company.length ? `Also open for ${company.join(", ")}` : "";
  byId("undo").disabled = !undo;
  byId("undo").title = undo ? `Undo your ${undo.kind} on “${undo.pair.join(" ")}”` : "";
  if (byId("problems").textContent !== problems.join(" ")) byId("problems").textContent = problems.join(" ");
  if (notice) say(notice, "warning");
}

export function showTrouble(trouble, unsaved) {
  const kept = unsaved ? ` Kept in this browser until it is saved: ${unsaved}.` : "";
  byId("saving").textContent = trouble ? trouble + kept : "";
}
