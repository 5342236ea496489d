// Draws a design on the layers of /api/layers, in place of the server's result while that is pending.

import { parseJson, sendRequest } from "./api.js";
import { createElement } from "./dom.js";
import { getCenter, getDesignSize, toRadians } from "./geometry.js";
import { copyFrame } from "./media.js";
import { getDesign, state, updateState, watchInputs } from "./store.js";

// As in editor_layers.py.
const UV_STEPS = 2048;
const WHITE_LEVEL = 200;

function decodeBase64(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
  return bytes;
}

async function loadImage(src) {
  const image = createElement("img", { src, alt: "", draggable: false });
  await image.decode();
  return image;
}

export async function fetchLayers(photo, print, position, signal) {
  const response = await sendRequest("/api/layers", { photo, print: print.file, placement: position }, signal);
  const { mode, size, reference, fallback_box, plate, map_size, uv, light } = await parseJson(response);
  return {
    print,
    position,
    mode,
    size,
    reference,
    fallbackBox: fallback_box,
    plate: await loadImage(`data:image/jpeg;base64,${plate}`),
    uv: new Int16Array(decodeBase64(uv).buffer),
    light: decodeBase64(light),
    output: new ImageData(...map_size),
  };
}

// `texture` is ImageData. The canvas is transparent outside the design, and lies over the plate.
export function drawPreview(canvas, { uv, light, output }, reference, texture, placement) {
  const { width, height, data: texels } = texture;
  const texelsPerUnit = height / getDesignSize(reference, placement, width / height)[1];
  const [centerX, centerY] = getCenter(reference, placement);
  const [cosine, sine] = [Math.cos, Math.sin].map((compute) => texelsPerUnit * compute(toRadians(placement.rotate)));
  const pixels = output.data.fill(0);
  for (let index = 0; index < pixels.length; index += 4) {
    const x = (uv[index >> 1] / UV_STEPS - 0.5) * reference.aspect - centerX;
    const y = uv[(index >> 1) + 1] / UV_STEPS - 0.5 - centerY;
    const column = cosine * x + sine * y + width / 2;
    const row = cosine * y - sine * x + height / 2;
    if (column < 0 || row < 0 || column >= width || row >= height) continue;
    const texel = 4 * ((row | 0) * width + (column | 0));
    for (let channel = 0; channel < 3; channel++) pixels[index + channel] = (texels[texel + channel] * light[index + channel]) / WHITE_LEVEL;
    pixels[index + 3] = (texels[texel + 3] * light[index + 3]) / 255;
  }
  Object.assign(canvas, { width: output.width, height: output.height }).getContext("2d").putImageData(output, 0, 0);
}

// The selected design's thumbnail as ImageData, once it has loaded.
export const getTexture = () => (state.texture?.design === getDesign() ? state.texture?.pixels : null);

watchInputs(
  () => [getDesign(), getTexture() ? null : state.result.status], // a failed load is repeated with the next request
  async (design) => {
    const image = design && !getTexture() && (await loadImage(design.thumbnailUrl).catch(() => null));
    if (!image || design !== getDesign()) return;
    const canvas = copyFrame(image, Infinity);
    updateState({ texture: { design, pixels: canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height) } });
  },
);
