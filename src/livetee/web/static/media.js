// Decodes images and videos, and copies their frames.

import { createElement } from "./dom.js";

const VIDEO_SUFFIX = /\.(mp4|mov|m4v|mkv|webm|avi|3gp|flv|m2ts|mts|ts|mpe?g|mxf|ogv|vob|wmv)$/i;
const DECODE_TIMEOUT_MILLISECONDS = 20_000;

export const isVideoFile = (file) => file.type.startsWith("video/") || VIDEO_SUFFIX.test(file.name);
export const getMediaSize = (media) => [media.videoWidth ?? media.naturalWidth ?? media.width, media.videoHeight ?? media.naturalHeight ?? media.height];

export function releaseMedia(media) {
  if (!media) return;
  media.pause?.();
  URL.revokeObjectURL(media.src);
}

// Resolves to an element that is ready to show, or to null if this browser cannot decode the blob.
export async function loadMedia(blob, isVideo, alt = "") {
  const media = isVideo
    ? createElement("video", { muted: true, loop: true, playsInline: true, preload: "auto", ariaLabel: alt })
    : createElement("img", { alt, draggable: false });
  const isLoaded = await new Promise((resolve) => {
    media.addEventListener(isVideo ? "loadeddata" : "load", () => resolve(true));
    media.addEventListener("error", () => resolve(false));
    setTimeout(() => resolve(media.readyState > 0), DECODE_TIMEOUT_MILLISECONDS);
    media.src = URL.createObjectURL(blob);
    media.load?.();
  });
  // A clip whose audio track alone is supported loads without an error, with a width of 0.
  if (isLoaded && getMediaSize(media)[0]) return media;
  releaseMedia(media);
  return null;
}

// Copies `box`, in fractions of the media's size, to a canvas of at most `maxSide` pixels a side.
export function copyFrame(media, maxSide, box = [0, 0, 1, 1], canvas = createElement("canvas")) {
  const size = getMediaSize(media);
  const [x, y, width, height] = box.map((fraction, index) => fraction * size[index % 2]);
  const scale = Math.min(1, maxSide / Math.max(width, height));
  Object.assign(canvas, { width: Math.max(1, Math.round(width * scale)), height: Math.max(1, Math.round(height * scale)) });
  const context = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
  // A source rectangle would be in coded pixels for an anamorphic clip in some browsers.
  context.drawImage(media, -x * scale, -y * scale, size[0] * scale, size[1] * scale);
  return canvas;
}

export const encodeCanvas = (canvas, type, quality) => new Promise((resolve) => canvas.toBlob(resolve, type, quality));

export async function waitForSeek(media) {
  while (media.seeking) await new Promise((resolve) => media.addEventListener("seeked", resolve, { once: true }));
}

export async function drawJpeg(canvas, jpeg) {
  const image = await createImageBitmap(jpeg);
  if (canvas.width !== image.width || canvas.height !== image.height) {
    Object.assign(canvas, { width: image.width, height: image.height });
  }
  canvas.getContext("2d").drawImage(image, 0, 0);
  image.close();
}
