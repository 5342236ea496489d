// "Use my shirt": freezes the frame, and adds the box that the user drags on it as a print.

import { getCameraVideo } from "./camera.js";
import { $, ARROW_DIRECTIONS, clamp, getPointerPosition, setChildren, toPercent } from "./dom.js";
import { addEntry } from "./library.js";
import { copyFrame, encodeCanvas, waitForSeek } from "./media.js";
import { pauseClip } from "./player.js";
import { setError, state, subscribe, updateState, watchInputs } from "./store.js";

const INITIAL_BOX = [0.35, 0.3, 0.3, 0.35]; // x, y, width and height, in fractions of the frame's size
const [MAX_FRAME_SIDE, MAX_PRINT_SIDE] = [4096, 1024];
const MIN_DRAG_PIXELS = 12;
const KEY_STEP = 0.02;
let drag = null; // { start, previousBox }

const setBox = (box) => updateState({ picker: { ...state.picker, box } });

async function startPicking() {
  const media = state.view === "live" ? getCameraVideo() : state.source.media;
  if (state.view === "file" && state.source.isClip) pauseClip();
  await waitForSeek(media);
  setError("stage-error", null);
  updateState({ picker: { frame: copyFrame(media, MAX_FRAME_SIDE), box: INITIAL_BOX } });
}

function stopPicking() {
  setError("stage-error", null);
  updateState({ picker: null });
}

function choosePrintName() {
  let number = 1;
  while (state.prints.some(({ name }) => name === `Print ${number}`)) number++;
  return `Print ${number}`;
}

async function submitBox() {
  if (!state.picker || state.pendingUploads.print) return;
  const { frame, box } = state.picker;
  setError("stage-error", null);
  try {
    const png = await encodeCanvas(copyFrame(frame, MAX_PRINT_SIDE, box), "image/png");
    await addEntry("print", new File([png], "print.png", { type: "image/png" }), choosePrintName());
    stopPicking();
  } catch (error) {
    if (state.picker) setError("stage-error", error, submitBox);
  }
}

const getClampedPosition = (event) => getPointerPosition(event, $("picker")).map((value) => clamp(value, 0, 1));

$("picker").onpointerdown = (event) => {
  if (event.button || !event.isPrimary) return;
  $("picker").setPointerCapture(event.pointerId);
  drag = { start: getClampedPosition(event), previousBox: state.picker.box };
};
$("picker").onpointermove = (event) => {
  if (!drag || !event.isPrimary || !state.picker) return;
  const [[x0, y0], [x1, y1]] = [drag.start, getClampedPosition(event)];
  const box = [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
  const isTap = Math.min(box[2] * $("picker").clientWidth, box[3] * $("picker").clientHeight) < MIN_DRAG_PIXELS;
  setBox(isTap ? drag.previousBox : box);
};
$("picker").onpointerup = $("picker").onpointercancel = (event) => {
  if (!drag || !event.isPrimary) return;
  if (event.type === "pointerup" && state.picker?.box !== drag.previousBox) submitBox();
  drag = null;
};
$("picker").onkeydown = (event) => {
  if (event.key === "Enter") submitBox();
  const direction = ARROW_DIRECTIONS[event.key];
  if (!direction) return;
  event.preventDefault();
  const box = [...state.picker.box];
  direction.forEach((sign, axis) => {
    if (event.shiftKey) box[axis + 2] = clamp(box[axis + 2] + sign * KEY_STEP, KEY_STEP, 1 - box[axis]);
    else box[axis] = clamp(box[axis] + sign * KEY_STEP, 0, 1 - box[axis + 2]);
  });
  setBox(box);
};
document.addEventListener("keydown", ({ key }) => key === "Escape" && state.picker && stopPicking());
$("pick").onclick = () => (state.picker ? stopPicking() : startPicking());
$("use-box").onclick = submitBox;

subscribe(() => {
  const hasFrame = state.view === "live" ? state.camera.status === "on" : state.source && !state.opening;
  $("pick").disabled = !hasFrame;
  $("pick").textContent = state.picker ? "Cancel" : "Use my shirt";
  $("picker").hidden = $("picker-tools").hidden = !state.picker;
  setChildren($("picker-frame"), state.picker ? [state.picker.frame] : []);
  if (!state.picker) return;
  const [left, top, width, height] = state.picker.box.map(toPercent);
  Object.assign($("picker-box").style, { left, top, width, height });
});
watchInputs(
  () => [Boolean(state.picker)],
  (isPicking) => isPicking && $("picker").focus(),
);
