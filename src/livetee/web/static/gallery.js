// Draws the tiles of the designs and the prints.

import { $, createElement, onFilesSelected, setChildren, setProperties } from "./dom.js";
import { deleteEntry, selectEntry, uploadFiles } from "./library.js";
import { getDesign, getPrint, listDesigns, listPrints, state, subscribe } from "./store.js";

const GALLERIES = { design: [listDesigns, getDesign], print: [listPrints, getPrint] };
const tiles = new WeakMap();

function createTile(kind, entry) {
  const tile = createElement("div", { className: "tile" });
  const label = createElement("label", { title: entry.name });
  const radio = createElement("input", { type: "radio", name: kind, onchange: () => selectEntry(kind, entry.id) });
  label.append(radio, createElement("img", { loading: "lazy", src: entry.thumbnailUrl, alt: "", draggable: false }), entry.name);
  tile.append(label);
  if (entry.file) {
    const onclick = () => {
      deleteEntry(kind, entry);
      queueMicrotask(() => $(`${kind}-gallery`).querySelector(":checked")?.focus({ preventScroll: true }));
    };
    tile.append(createElement("button", { type: "button", className: "delete", ariaLabel: `Delete ${entry.name}`, onclick }));
  }
  tiles.set(entry, tile);
  return tile;
}

for (const [kind, [listEntries, getSelected]] of Object.entries(GALLERIES)) {
  onFilesSelected($(kind), (files) => uploadFiles(kind, files));
  subscribe(() => {
    setChildren($(`${kind}-gallery`), listEntries().map((entry) => tiles.get(entry) ?? createTile(kind, entry)));
    const selectedTile = tiles.get(getSelected());
    if (selectedTile) selectedTile.querySelector("input").checked = true;
    setProperties($(kind).parentElement, { ariaBusy: String(Boolean(state.pendingUploads[kind])) });
  });
}
subscribe(() => ($("storage-note").hidden = state.isStorageAvailable));
