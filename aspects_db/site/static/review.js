// The review screen. A key press shows the next sheet at once, and the server catches up.

import * as deck from "./deck.js";
import { Outbox } from "./outbox.js";
import * as photos from "./photos.js";
import { say, showStanding, showTrouble } from "./status.js";

const FETCHING_MS = 400;
const PAINT_MS = 120; // for which a new sheet has the browser to itself
const FINISHED = ""; // the key of the sheet that ends the queue

const stage = document.getElementById("stage");
const note = document.getElementById("note");
const help = document.getElementById("help");
const queue = stage.dataset.queue;

let sheet = stage.firstElementChild;
let standing = { ahead: [], version: Number(sheet.dataset.version), undo: null }; // the server's last word
let busy = false; // between sheets, when a key must not land on one that nobody has seen
let shownAt, tending;

const keyOf = (one) => one.dataset.key;
const pairOf = (key) => (key ? [...new URLSearchParams(key).values()] : null);

const outbox = new Outbox(stage.dataset.outbox, {
  context: () => ({ showing: pairOf(keyOf(sheet)), queue }),
  onReply(reply) {
    showStanding((standing = reply));
    tend();
  },
  onRefusal(error) {
    say(error, "warning");
    for (const tile of sheet.querySelectorAll(".struck")) tile.classList.remove("struck");
  },
  onTrouble: (trouble) => showTrouble(trouble, outbox.waiting.length),
});

// The server's list, less what it has not yet heard is done with.
function ahead() {
  const done = outbox.waiting.flatMap((action) => action.settles ?? []);
  return standing.ahead.filter((key) => key !== keyOf(sheet) && !done.includes(key));
}

// Keep the sheet on screen up to date, and those ahead loaded.
function tend() {
  clearTimeout(tending);
  if (busy) return;
  const early = shownAt + PAINT_MS - performance.now();
  if (early > 0) return void (tending = setTimeout(tend, early));
  if (keyOf(sheet) === FINISHED && ahead().length) return between(() => open(ahead()[0]));
  const keys = [keyOf(sheet), ...ahead()];
  deck.keepOnly(keys);
  rehearse();
  // Images arrive in the order of the sheets, so only the first unfinished one is worth watching.
  const unfinished = keys.find((key) => deck.held(key)?.dataset.loading);
  const stale = () => sheet.dataset.version < standing.version;
  keys.forEach(async (key, urgency) => {
    const due = key === unfinished || (urgency === 0 && (stale() || sheet.dataset.failed));
    if (deck.underWay(key) || (deck.held(key) && !due)) return;
    const loaded = await deck.load(key, { urgency });
    if (loaded === sheet) photos.redraw();
    else if (performance.now() > shownAt + PAINT_MS) rehearse();
    if (loaded && (unfinished || loaded.dataset.loading || stale())) {
      clearTimeout(tending);
      tending = setTimeout(tend, FETCHING_MS);
    }
  });
}

function rehearse() {
  const next = deck.held(ahead()[0]);
  deck.rehearse(next);
  if (next) photos.arrange(next);
}

function show(next, remember = true) {
  const key = keyOf(next);
  deck.present((sheet = next));
  shownAt = performance.now();
  document.title = `${sheet.dataset.title} · aspects-db`;
  const address = key ? `/pair?${key}${queue === "pending" ? "" : `&queue=${queue}`}` : "/";
  history[remember ? "pushState" : "replaceState"](key, "", address);
  photos.reset();
  scrollTo(0, 0);
}

async function open(key, remember = true) {
  const next = (await deck.underWay(key)) ?? deck.held(key) ?? (await deck.load(key));
  if (!next) say("That sheet could not be loaded.", "warning");
  else if (next === sheet) photos.redraw();
  else show(next, remember);
}

async function between(work) {
  busy = true;
  stage.setAttribute("aria-busy", "true");
  try {
    await work();
  } finally {
    busy = false;
    stage.removeAttribute("aria-busy");
    outbox.flush();
    tend();
  }
}

function advance({ skipped }) {
  const ready = deck.held(ahead()[0]);
  if (ready) return show(ready);
  between(async () => {
    if (!(await deck.underWay(ahead()[0]))) await outbox.flush();
    if (ahead().length) await open(ahead()[0]);
    else if (queue !== "pending") location.assign("/disagreements");
    else if (skipped && sheet.dataset.state === "pending") say("This is the only pair left in your queue.");
    else await open(FINISHED);
  });
}

function act(kind, details = {}) {
  return outbox.add({ kind, pair: pairOf(keyOf(sheet)), ...details });
}

function takeNote() {
  const text = note.value.trim().toWellFormed();
  note.value = "";
  note.blur();
  return text;
}

function saveNote() {
  const text = takeNote();
  if (!text) return;
  act("note", { note: text });
  say("Note saved.");
}

function vote(kind) {
  const spared = kind === "reject" ? sheet.dataset.spared.split(" ").filter(Boolean) : [];
  act(kind, { note: takeNote(), seen: Number(sheet.dataset.seen), settles: [keyOf(sheet), ...spared] });
  const also = spared.length ? ` ${spared.length} more left the queue.` : "";
  say(`${kind === "accept" ? "Accepted" : "Rejected"} “${sheet.dataset.title}”.${also}`, `${kind}-said`);
  advance({ skipped: false });
}

function strike(wholeOwner) {
  const tile = photos.chosen();
  if (!tile?.closest(".grid")) return say("Choose one of this pair’s photos first, with the arrow keys or the pointer.");
  const { row, owner } = tile.dataset;
  if (wholeOwner && !owner) return say("This photo’s owner is not known.");
  for (const other of sheet.querySelectorAll(".grid .tile")) {
    if (other === tile || (wholeOwner && other.dataset.owner === owner)) other.classList.add("struck");
  }
  act(wholeOwner ? "strike owner" : "strike", { target: Number(row) });
  say(wholeOwner ? `Struck out all of ${owner}’s photos.` : "Struck out the photo.");
}

async function undo() {
  await outbox.flush();
  const deed = standing.undo;
  if (!deed) return say("You have nothing to undo.");
  await outbox.add({ kind: "undo", pair: deed.pair, target: deed.event });
  say(`Undid your ${deed.kind} on “${deed.pair.join(" ")}”.`);
  await deck.load(deed.key);
  for (const tile of sheet.querySelectorAll(".struck")) tile.classList.remove("struck");
  await open(deed.key);
}

function turnPage(by) {
  const page = Number(sheet.dataset.page) + by;
  if (page < 0 || page >= sheet.dataset.pages) return say(by > 0 ? "There are no more photos." : "");
  between(() => deck.load(keyOf(sheet), { page }).then(photos.reset));
}

// The next page should count the last verdict.
function leave(address) {
  saveNote();
  between(() => outbox.flush().then(() => location.assign(address)));
}

const anywhere = {
  undo: () => between(undo),
  help: () => (help.open ? help.close() : help.showModal()),
  overview: () => leave("/overview"),
};
const onPair = {
  accept: () => vote("accept"),
  reject: () => vote("reject"),
  skip() {
    saveNote();
    act("skip", { settles: [keyOf(sheet)] });
    say(`Skipped “${sheet.dataset.title}”.`);
    advance({ skipped: true });
  },
  note: () => (photos.zoomed() && photos.toggleZoom(), note.focus()),
  strike: () => strike(false),
  strikeOwner: () => strike(true),
  restore: (button) => (act("undo", { target: Number(button.dataset.event) }), say("Restored.")),
  more: () => turnPage(1),
  fewer: () => turnPage(-1),
  zoom: photos.toggleZoom,
  left: () => photos.move(-1, 0),
  right: () => photos.move(1, 0),
  up: () => photos.move(0, -1),
  down: () => photos.move(0, 1),
};
const KEYS = {
  a: "accept", r: "reject", s: "skip", u: "undo", n: "note", x: "strike", o: "strikeOwner",
  m: "more", z: "zoom", g: "overview", "?": "help",
  arrowleft: "left", arrowright: "right", arrowup: "up", arrowdown: "down",
};

function run(name, button) {
  if (busy || (help.open && name !== "help")) return;
  (anywhere[name] ?? (keyOf(sheet) === FINISHED ? null : onPair[name]))?.(button);
}

addEventListener("keydown", (event) => {
  if (event.target === note) {
    if (event.key === "Enter" && !event.isComposing) saveNote();
    if (event.key === "Escape") takeNote();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  // On a keyboard with no Latin letters, go by the key's place.
  const key = /^[^\x00-\x7f]$/.test(event.key) ? event.code.replace("Key", "") : event.key;
  let name = KEYS[key.toLowerCase()];
  if (name === "more" && event.shiftKey) name = "fewer";
  if (["Enter", " "].includes(event.key) && event.target.matches(".tile")) name = "zoom";
  if (!name) return;
  event.preventDefault();
  // A key that is held down must not judge a run of pairs.
  if (!event.repeat || event.key.startsWith("Arrow")) run(name);
});

addEventListener("click", (event) => {
  const link = event.target.closest("a:not([target])");
  if (link && outbox.waiting.length && !busy) return event.preventDefault(), leave(link.href);
  const tile = event.target.closest(".tile"), button = event.target.closest("[data-do]");
  if (event.target.closest("a") || !(tile || button)) return;
  if (tile) photos.choose(tile);
  const name = button?.dataset.do ?? "zoom";
  // Nor may the second half of a double click judge the next pair, or strike the next photo.
  if (event.detail > 1 && !["left", "right", "more", "fewer", "undo"].includes(name)) return;
  if (event.detail && !photos.zoomed()) button?.blur();
  run(name, button);
});

addEventListener("popstate", (event) => (saveNote(), between(() => open(event.state ?? FINISHED, false))));
addEventListener("pagehide", saveNote);
addEventListener("pageshow", (event) => event.persisted && outbox.flush());
document.addEventListener("visibilitychange", () => document.hidden || outbox.flush());

deck.hold(sheet);
show(sheet, false);
// A verdict left unsaved by an earlier page may be on this very pair.
const settled = outbox.waiting.some((action) => action.settles?.includes(keyOf(sheet)));
if (settled) advance({ skipped: false });
else outbox.flush();
stage.dataset.ready = "yes";
