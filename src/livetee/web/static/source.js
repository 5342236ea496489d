// Opens a photo or clip. It replaces the current source only once it is known to be usable.

import { checkFileSize, createInputError, sendClip, sendRequest } from "./api.js";
import { $, onFilesSelected } from "./dom.js";
import { getMediaSize, isVideoFile, loadMedia, releaseMedia } from "./media.js";
import { fetchLayers } from "./preview.js";
import { EMPTY_HISTORY, getPrint, listPrints, setError, state, updateState } from "./store.js";

const MAX_SEARCHED_PRINTS = 6; // each costs one request
const INITIAL_SPLIT = 42;

// The layers of the first known print that the photo shows, or else those of a mock-up.
async function findKnownPrint(file, signal) {
  const candidates = new Set([getPrint(), state.serverPrint, ...listPrints().toReversed()]);
  let fallback;
  for (const print of [...candidates].slice(0, MAX_SEARCHED_PRINTS)) {
    const layers = await fetchLayers(file, print, state.mockupPosition, signal);
    if (layers.mode === "print") return layers;
    fallback ??= layers;
  }
  return fallback;
}

async function loadPhoto(file, signal) {
  const initialLayers = await findKnownPrint(file, signal);
  let media = await loadMedia(file, false, "Before");
  if (!media || String(getMediaSize(media)) !== String(initialLayers.size)) {
    releaseMedia(media);
    media = await loadMedia((await sendRequest("/api/preview", { photo: file }, signal)).blob, false, "Before");
  }
  return { media, initialLayers };
}

async function loadClip(file, signal) {
  const { seconds, megapixels } = state.info.limits.video;
  const media = await loadMedia(file, true, "Before");
  // A recording may state no duration, and then cannot be sought, so it is converted too.
  if (!Number.isFinite(media?.duration)) {
    releaseMedia(media);
    const onProgress = (fraction) => updateState({ opening: { ...state.opening, fraction } });
    return { media: await loadMedia((await sendClip("/api/preview/video", { video: file }, signal, onProgress)).blob, true, "Before") };
  }
  const isTooLong = media.duration > seconds + 1;
  if (!isTooLong && media.videoWidth * media.videoHeight <= megapixels * 1e6) return { media };
  releaseMedia(media);
  throw createInputError(isTooLong ? `the video is longer than ${seconds} s; shorten it` : `the video has frames of more than ${megapixels} megapixels; downscale it`);
}

export async function openSource(file) {
  state.opening?.cancel();
  const controller = new AbortController();
  const isClip = isVideoFile(file);
  const cancel = () => {
    controller.abort();
    updateState({ opening: null });
  };
  setError("stage-error", null);
  updateState({ opening: { name: file.name, cancel }, picker: null });
  try {
    if (!state.info) throw new Error("the page is not connected to the server yet");
    checkFileSize(file, isClip ? "video" : "photo");
    const { media, initialLayers } = await (isClip ? loadClip : loadPhoto)(file, controller.signal);
    if (controller.signal.aborted) return releaseMedia(media);
    if (!media) throw createInputError(`this browser cannot show the ${isClip ? "clip; use one that plays H.264" : "photo; downscale it"}`);
    releaseMedia(state.source?.media);
    const isPrintFound = initialLayers?.mode === "print";
    updateState({
      source: { file, isClip, media, size: getMediaSize(media), initialLayers },
      printId: isPrintFound ? initialLayers.print.id : state.printId,
      histories: { ...state.histories, file: EMPTY_HISTORY },
      split: isClip || isPrintFound ? INITIAL_SPLIT : 0,
      pausedTime: null,
      dismissedWarnings: [],
    });
  } catch (error) {
    if (controller.signal.aborted) return;
    setError("stage-error", error, () => openSource(file));
  }
  updateState({ opening: null });
}

async function openSample() {
  try {
    openSource(new File([(await sendRequest("/static/sample.jpg")).blob], "sample.jpg", { type: "image/jpeg" }));
  } catch (error) {
    setError("stage-error", error, openSample);
  }
}

$("sample").onclick = openSample;
for (const id of ["source", "shoot"]) onFilesSelected($(id), ([file]) => openSource(file));
