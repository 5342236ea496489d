// The layers and the result are functions of the state. A change of their inputs discards them and sends a new request.

import { createInputError, sendClip, sendRequest } from "./api.js";
import { sleep } from "./dom.js";
import { copyFrame, encodeCanvas, loadMedia, releaseMedia, waitForSeek } from "./media.js";
import { fetchLayers } from "./preview.js";
import { IDLE_REQUEST, areSameInputs, getDesign, getPrint, state, subscribe, updateState } from "./store.js";

const DEBOUNCE_MILLISECONDS = { photo: 120, clip: 400 };
const MAX_CLIP_FRAME_SIDE = 1920;
const controllers = {};

function setRequest(key, request) {
  controllers[key]?.abort();
  releaseMedia(state[key].value?.media);
  updateState({ [key]: request });
}

async function startRequest(key, inputs, load) {
  setRequest(key, { status: "loading", inputs });
  const { signal } = (controllers[key] = new AbortController());
  try {
    await sleep(DEBOUNCE_MILLISECONDS[state.source.isClip ? "clip" : "photo"]);
    signal.throwIfAborted();
    const value = await load(...inputs, signal);
    signal.aborted ? releaseMedia(value.media) : setRequest(key, { status: "done", inputs, value });
  } catch (error) {
    if (!signal.aborted) setRequest(key, { status: "failed", inputs, error });
  }
}

// `state[key].status` is "idle", "loading", "done", "failed" or "cancelled". Only "done" has a value.
function defineRequest(key, getInputs, load, getKnownValue) {
  subscribe(() => {
    const inputs = state.source && getInputs();
    const canRun = state.view === "file" && !state.isDragging && !state.opening && !state.picker;
    const isStale = !areSameInputs(inputs, state[key].inputs);
    if (state[key].status !== "idle" && (isStale || (!canRun && state[key].status === "loading"))) setRequest(key, IDLE_REQUEST);
    if (state[key].status !== "idle" || !inputs) return;
    const value = getKnownValue?.(...inputs);
    if (value) setRequest(key, { status: "done", inputs, value });
    else if (canRun) startRequest(key, inputs, load);
  });
}

export function retryRequests() {
  for (const key of ["layers", "result"]) if (["failed", "cancelled"].includes(state[key].status)) setRequest(key, IDLE_REQUEST);
}

export const cancelResult = () => setRequest("result", { status: "cancelled", inputs: state.result.inputs });

async function loadLayers(source, print, position, pausedTime, signal) {
  if (!source.isClip) return fetchLayers(source.file, print, position, signal);
  await waitForSeek(source.media);
  return fetchLayers(await encodeCanvas(copyFrame(source.media, MAX_CLIP_FRAME_SIDE), "image/jpeg", 0.92), print, position, signal);
}

async function loadResult(source, mode, print, design, placement, mockupLayers, shirtColor, signal) {
  const { position, fallbackBox } = mockupLayers ?? {};
  const mockupFields = fallbackBox ? { box: fallbackBox } : { placement: position, shirt_color: shirtColor ?? "" };
  const fields = { design: design.file ?? design.name, ...placement, ...(mode === "print" ? { print: print.file } : mockupFields) };
  const onProgress = (fraction) => updateState({ result: { ...state.result, fraction } });
  const { blob, headers, warnings } = source.isClip
    ? await sendClip("/api/apply/video", { ...fields, video: source.file }, signal, onProgress)
    : await sendRequest(mode === "print" ? "/api/apply" : "/api/mockup", { ...fields, photo: source.file }, signal);
  const media = await loadMedia(blob, source.isClip, "After");
  if (!media) throw createInputError("this browser cannot show the result; use one that plays H.264");
  return { media, warnings, hasDesign: headers.get("X-Livetee-Prints") !== "0", suffix: blob.type.split("/")[1].replace("jpeg", "jpg") };
}

defineRequest(
  "layers",
  () => (state.source.isClip && state.pausedTime === null ? null : [state.source, getPrint(), state.mockupPosition, state.pausedTime]),
  loadLayers,
  ({ initialLayers }, print, position) => initialLayers?.print === print && initialLayers.position === position && initialLayers,
);
defineRequest(
  "result",
  () => {
    const mode = state.source.isClip ? "print" : state.layers.value?.mode;
    const mockupInputs = mode === "mockup" ? [state.layers.value, state.shirtColor] : [null, null];
    return mode ? [state.source, mode, getPrint(), getDesign(), state.histories.file.placement, ...mockupInputs] : null;
  },
  loadResult,
);
