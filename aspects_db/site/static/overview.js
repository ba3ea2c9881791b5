// The preview of the release takes a solver, so it loads after the page.
const preview = document.getElementById("preview");
let latest;

async function load(pending) {
  latest = pending;
  preview.setAttribute("aria-busy", "true");
  const response = await fetch(`/api/preview?pending=${pending}`).catch(() => null);
  const html = response?.ok && (await response.text());
  if (latest !== pending) return;
  if (html) preview.innerHTML = html;
  else preview.textContent = "The preview could not be loaded. Reload the page to try again.";
  preview.removeAttribute("aria-busy");
}

const form = document.getElementById("approval");
form.addEventListener("change", (event) => load(event.target.value));
form.addEventListener("submit", (event) => (event.submitter.textContent = "Approving…"));
load(form.elements.pending?.value || preview.dataset.pending);
