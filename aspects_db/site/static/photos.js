// The photos of the sheet on screen: their layout, the cursor and the zoom.

const zoom = document.getElementById("zoom");
const stage = document.getElementById("stage");
let cursor = -1; // a place, not a photo, so that it stays put when a photo is replaced

const current = () => stage.querySelector(":scope > :not([inert])");
const inGrid = (sheet = current()) => [...sheet.querySelectorAll(".grid .tile")];
const all = () => [...current().querySelectorAll(".tile")];

export const chosen = () => all()[cursor];
export const zoomed = () => zoom.open;

export const closeZoom = () => zoom.close();
export const chooseRow = (row) => choose(inGrid().find((tile) => tile.dataset.row === row));

export function choose(tile) {
  cursor = all().indexOf(tile);
  redraw();
}

export function reset() {
  zoom.close();
  choose(null);
}

export function move(across, down) {
  const grid = inGrid(), last = all().length - 1;
  const columns = grid.filter((tile) => tile.offsetTop === grid[0].offsetTop).length;
  let next = cursor + across + down * columns;
  if (cursor < 0) next = 0;
  else if (down > 0 && next >= grid.length) next = Math.max(cursor, grid.length);
  else if (down < 0 && cursor >= grid.length) next = grid.length - 1;
  if (next >= 0 && next <= last) choose(all()[next]);
  if (!zoom.open) chosen()?.focus();
}

export function toggleZoom() {
  if (zoom.open) return zoom.close();
  if (!all().length) return;
  zoom.showModal();
  choose(chosen() ?? all()[0]);
}

export function redraw() {
  const tiles = all();
  cursor = Math.min(cursor, tiles.length - 1);
  tiles.forEach((tile, place) => tile.classList.toggle("chosen", place === cursor));
  arrange();
  countBroken();
  if (!zoom.open) return;
  const tile = chosen();
  if (!tile) return zoom.close();
  const image = tile.querySelector("img"), large = zoom.querySelector("img");
  if (image) Object.assign(large, { src: image.dataset.full, alt: image.alt });
  else large.removeAttribute("src");
  if (zoom.dataset.row !== tile.dataset.row) {
    zoom.dataset.row = tile.dataset.row;
    zoom.querySelector(".about").replaceChildren(tile.querySelector("template").content.cloneNode(true));
  }
  const own = Boolean(tile.closest(".grid"));
  zoom.querySelector("[data-do=strike]").disabled = !own;
  zoom.querySelector("[data-do=strikeOwner]").disabled = !own || !tile.dataset.owner;
}

// The site can say only what it failed to fetch. Whether the browser got the rest shows here.
const broken = () => [...current().querySelectorAll(".tile img")].filter((image) => image.complete && !image.naturalWidth);

function countBroken() {
  const sheet = current(), warning = sheet.querySelector(".broken");
  if (!warning) return;
  const lost = broken().length;
  warning.hidden = !lost;
  warning.querySelector("b").textContent = `${lost} of ${all().length} photos did not load.`;
}

export function lacksPhotos() {
  return Boolean(current().dataset.lacking) || 2 * broken().length > all().length;
}

export function reloadBroken() {
  for (const image of broken()) image.setAttribute("src", image.getAttribute("src"));
  countBroken();
}

// Photos are never cropped, so take the number of columns that shows them largest. It is chosen
// once for a sheet, as photos should not jump about while others arrive.
export function arrange(sheet = current()) {
  const grid = sheet.querySelector(".grid"), tiles = inGrid(sheet);
  if (!tiles.length) return;
  const { clientWidth: width, clientHeight: height } = grid;
  const room = `${width} ${height} ${tiles.length}`;
  if (grid.dataset.room === room) return;
  grid.dataset.room = room;
  const shapes = tiles.map((tile) => {
    const image = tile.querySelector("img");
    return image ? image.getAttribute("width") / image.getAttribute("height") : 4 / 3;
  });
  const rowsFor = (columns) => Math.max(2, Math.ceil(tiles.length / columns));
  const area = (columns) =>
    shapes.reduce((sum, shape) => sum + Math.min(width / columns, (height / rowsFor(columns)) * shape) ** 2 / shape, 0);
  const columns = [3, 4, 5, 6, 7, 8, 9, 10].reduce((best, next) => (area(next) > area(best) ? next : best));
  grid.style.setProperty("--columns", columns);
  grid.style.setProperty("--rows", rowsFor(columns));
}

stage.addEventListener("mousemove", (event) => {
  const tile = event.target.closest(".tile");
  if (tile && tile !== chosen() && !stage.ariaBusy && (event.movementX || event.movementY)) choose(tile);
});
stage.addEventListener("error", countBroken, true);
addEventListener("resize", () => arrange());
zoom.addEventListener("click", (event) => event.target === zoom && zoom.close());
