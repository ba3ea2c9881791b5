// The approval's card. The preview takes a solver, so it loads after the page, and Approve is
// enabled only while the preview of the chosen release is on screen.

import { byId } from "./frame.js";
import { stored } from "./outbox.js";
import { ask, sleep } from "./requests.js";

const OUTCOME_MS = 1000;
const form = byId("approval"), preview = byId("preview"), button = byId("approve");
let latest, submitted = false;

function enable() {
  const unsent = stored().some((entry) => entry.own);
  if (button) button.disabled = submitted || unsent || preview.ariaBusy || !form.elements.preview;
}

async function load() {
  const turn = (latest = {});
  preview.ariaBusy = "true";
  enable();
  const pending = form.elements.pending?.value || preview.dataset.pending;
  let reply = { job: "" };
  while ("job" in reply) {
    reply = await ask(`/api/preview?pending=${pending}&job=${reply.job}`).then(JSON.parse, (error) => ({ error }));
    if (latest !== turn) return;
  }
  if (reply.error) preview.textContent = `There is no preview. ${reply.error.message} Reload the page to try again.`;
  else preview.innerHTML = reply.html;
  preview.ariaBusy = null;
  enable();
}

async function follow() {
  for (let shown; ; await sleep(OUTCOME_MS)) {
    const reply = await ask("/api/outcome").catch((error) => error);
    byId("stale").textContent = reply instanceof Error ? `${reply.message} This page may be out of date.` : "";
    if (!(reply instanceof Error) && reply !== shown) byId("outcome").innerHTML = shown = reply;
  }
}

form.addEventListener("change", load);
form.addEventListener("submit", () => {
  submitted = true;
  button.textContent = "Approving…";
  enable();
});
addEventListener("storage", enable);
addEventListener("pageshow", (event) => event.persisted && location.reload());
load();
follow();
