// Draws the stage from the state: the source, the result or its preview, progress, the hint and the download link.

import { $, removeSuffix, setChildren, setLink, setProperties } from "./dom.js";
import { drawPreview, getTexture } from "./preview.js";
import { cancelResult, retryRequests } from "./requests.js";
import { getReference, state, subscribe, updateState, watchInputs } from "./store.js";

const previewCanvas = document.createElement("canvas");
const getPreviewLayers = () => (state.view === "file" && !state.result.value && getReference() && getTexture() ? state.layers.value : null);

function getHint() {
  const { view, source, opening, picker, camera, layers, result, pausedTime } = state;
  if (picker) return state.pendingUploads.print ? "Checking the print…" : "Drag a box around the print, with a narrow margin of cloth.";
  if (view === "live") {
    if (camera.status !== "on") return camera.status === "starting" ? "Starting the camera…" : "";
    return camera.printCount ? "Drag the design to move it." : "No print is in view. To track your own, press Use my shirt.";
  }
  if (opening) return `Opening ${opening.name}…`;
  if (!source || [layers.status, result.status].includes("failed")) return "";
  if (result.status === "cancelled") return "Cancelled.";
  if (state.isDragging) return "Release to redraw.";
  if (!result.value) return source.isClip ? "Redrawing the clip…" : "Redrawing…";
  if (!result.value.hasDesign) return `No print was found. ${source.isClip ? "Pause on a sharp frame, and press" : "Press"} Use my shirt.`;
  if (source.isClip && pausedTime === null) return "Slide to compare. Pause to move the design.";
  if (layers.value?.mode !== "mockup") return layers.value ? "Drag the design to move it. Slide to compare." : "Finding the print in this frame…";
  if (source.isClip) return "No print was found in this frame.";
  if (layers.value.fallbackBox) return "No shirt was found, so this is a mock-up in a default box. Drag the design onto the cloth.";
  return "No known print, so this is a mock-up. If the shirt has one, press Use my shirt.";
}

function drawProgress() {
  const { view, source, opening, layers, result } = state;
  const isLoading = [layers.status, result.status].includes("loading");
  const task = opening ?? (source?.isClip && result.status === "loading" ? result : null);
  setProperties($("stage"), { ariaBusy: String(view === "file" && Boolean(opening || isLoading)) });
  $("progress").hidden = view !== "file" || !task;
  $("resume").hidden = view !== "file" || result.status !== "cancelled" || Boolean(opening || state.picker);
  task?.fraction ? ($("progress-bar").value = task.fraction) : $("progress-bar").removeAttribute("value");
}

function drawFrame() {
  const { view, source, result, camera, picker } = state;
  const size = view === "file" ? source?.size : camera.size;
  $("frame").hidden = !size;
  $("welcome").hidden = Boolean(size) || view !== "file";
  $("camera-off").hidden = Boolean(size) || view !== "live";
  $("edit-tools").hidden = !size || Boolean(picker);
  if (size) $("frame").style.setProperty("--aspect", size[0] / size[1]);
  const previewLayers = getPreviewLayers();
  setChildren($("before"), source ? [source.media] : []);
  setChildren($("after"), result.value ? [result.value.media] : previewLayers ? [previewLayers.plate, previewCanvas] : []);
  const hasAfter = $("after").hasChildNodes();
  $("compare").hidden = view !== "file";
  $("divider").hidden = view !== "file" || !hasAfter || Boolean(picker);
  $("before-tag").hidden = state.split < 15;
  $("after-tag").hidden = state.split > 85;
  $("frame").style.setProperty("--split", `${hasAfter ? state.split : 100}%`);
  $("split").value = state.split;
}

subscribe(() => {
  const { view, source, result, layers } = state;
  for (const radio of document.getElementsByName("view")) radio.checked = radio.value === view;
  for (const element of document.querySelectorAll("[data-view]")) element.hidden = element.dataset.view !== view;
  drawFrame();
  drawProgress();
  setProperties($("status"), { textContent: getHint() });
  const download = result.value?.hasDesign ? result.value : null;
  setLink($("download"), download?.media.src, download && `${removeSuffix(source.file.name)}-livetee.${download.suffix}`);
  const isPrintMissing = view === "live" ? state.camera.printCount === 0 : layers.value?.mode === "mockup" || result.value?.hasDesign === false;
  $("pick").classList.toggle("suggested", isPrintMissing && !state.picker);
});
watchInputs(
  () => [getPreviewLayers(), getTexture(), state.histories.file.placement],
  (layers, texture, placement) => layers && drawPreview(previewCanvas, layers, getReference(), texture, placement),
);

$("split").oninput = () => updateState({ split: $("split").valueAsNumber });
$("cancel").onclick = () => (state.opening ? state.opening.cancel() : cancelResult());
$("resume").onclick = retryRequests;
