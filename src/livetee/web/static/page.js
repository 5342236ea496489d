// The page's entry point. Subscribers run in the order of these imports: requests first, then the drawing.

import "./requests.js";
import "./stage.js";
import "./player.js";
import "./camera.js";
import "./recorder.js";
import "./editor.js";
import "./picker.js";
import "./gallery.js";
import "./mockup.js";
import "./messages.js";
import { connectToServer } from "./connection.js";
import { loadStoredEntries, uploadFiles } from "./library.js";
import { openSource } from "./source.js";
import { setError, state, updateState } from "./store.js";

function switchView(view) {
  if (view === state.view) return;
  setError("stage-error", null);
  updateState({ view, picker: null });
}

for (const radio of document.getElementsByName("view")) radio.onchange = () => switchView(radio.value);

// A file becomes a design, a print or the source, by the nearest element with data-drop.
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    const kind = event.target.closest?.("[data-drop]")?.dataset.drop ?? "source";
    const files = [...event.dataTransfer.files];
    document.body.dataset.dropping = name === "dragover" ? kind : "";
    if (name !== "drop" || !files.length) return;
    if (kind !== "source") return uploadFiles(kind, files);
    switchView("file");
    openSource(files[0]);
  });
}

await loadStoredEntries();
await connectToServer(new URLSearchParams(location.search).get("token"));
