// Moves, resizes and rotates the design by pointer and keyboard, with undo.

import { $, ARROW_DIRECTIONS, clamp, getPointerPosition, setProperties, toPercent } from "./dom.js";
import { designToFrame, frameToPlane, getCenter, planeToFrame } from "./geometry.js";
import { getTexture } from "./preview.js";
import { DEFAULT_PLACEMENT, getHistory, getReference, setError, state, subscribe, updateState } from "./store.js";

// As in geometry/placement.py.
const [MIN_SCALE, MAX_SCALE, MAX_OFFSET] = [0.05, 8, 4];
const CORNERS = [[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]];
const DRAG_THRESHOLD_PIXELS = 4;
const ROTATION_HANDLE_PIXELS = 34; // from the design's top edge
const SNAP_DEGREES = 3; // around multiples of 90
const KEY_STEPS = { move: 0.01, scale: 1.05, degrees: 5 };
const KEY_ACTIONS = { "+": [1, 0], "=": [1, 0], "-": [-1, 0], _: [-1, 0], "]": [0, 1], "[": [0, -1] }; // scale and rotation steps

const pointers = new Map(); // the latest event, by pointerId
let gesture = null;

function setHistory(history) {
  setError("stage-error", null);
  updateState({ histories: { ...state.histories, [state.view]: history }, split: state.view === "file" ? 0 : state.split });
}

function setPlacement(placement, isNewStep) {
  const { placement: previous, past } = getHistory();
  setHistory({ placement, past: isNewStep ? [...past, previous] : past, future: [] });
}

function undoEdit() {
  const { placement, past, future } = getHistory();
  if (past.length) setHistory({ placement: past.at(-1), past: past.slice(0, -1), future: [placement, ...future] });
}

function redoEdit() {
  const { placement, past, future } = getHistory();
  if (future.length) setHistory({ placement: future[0], past: [...past, placement], future: future.slice(1) });
}

// The center stays in the frame, so that the design can always be reached.
function createPlacement(reference, center, scale, degrees) {
  const [x, y] = frameToPlane(reference, planeToFrame(reference, center).map((value) => clamp(value, 0, 1)));
  const round = (value) => Number(value.toFixed(4));
  const nearestRightAngle = 90 * Math.round(degrees / 90);
  return {
    scale: round(clamp(scale, MIN_SCALE, MAX_SCALE)),
    offset: [x / reference.aspect, y - (reference.restY ?? 0)].map((value) => round(clamp(value, -MAX_OFFSET, MAX_OFFSET))),
    rotate: round((Math.abs(degrees - nearestRightAngle) < SNAP_DEGREES ? nearestRightAngle : degrees) % 360),
  };
}

const listPlanePoints = (reference) => [...pointers.values()].map((event) => frameToPlane(reference, getPointerPosition(event, $("editor"))));
const getMidpoint = (points) => [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
const toPolar = ([[x0, y0], [x1, y1]]) => [Math.hypot(x1 - x0, y1 - y0) || 1e-6, (Math.atan2(y1 - y0, x1 - x0) * 180) / Math.PI];

// Restarts the gesture from the current pointers, so that adding or lifting a finger does not move the design.
function anchorGesture(action) {
  const reference = getReference() ?? gesture.reference;
  gesture = { action, reference, placement: getHistory().placement, points: listPlanePoints(reference), events: new Map(pointers) };
}

function computeGesturePlacement() {
  const { action, reference, placement, points: startPoints } = gesture;
  const [points, center] = [listPlanePoints(reference), getCenter(reference, placement)];
  const [[startLength, startAngle], [length, angle]] = [startPoints, points].map((pair) => toPolar(pair.length > 1 ? pair : [center, pair[0]]));
  const [startMidpoint, midpoint] = [startPoints, points].map(getMidpoint);
  const isActive = (name) => action === name || points.length > 1;
  return createPlacement(
    reference,
    center.map((value, axis) => value + (isActive("move") ? midpoint[axis] - startMidpoint[axis] : 0)),
    placement.scale * (isActive("resize") ? length / startLength : 1),
    placement.rotate + (isActive("rotate") ? angle - startAngle : 0),
  );
}

// The second finger of a pinch may land anywhere on the stage.
$("stage").addEventListener("pointerdown", (event) => {
  const action = gesture ? "move" : event.target.dataset.action;
  if (!action || event.button || pointers.size === 2) return;
  $("stage").setPointerCapture(event.pointerId);
  event.preventDefault();
  $("design-area").focus({ preventScroll: true, focusVisible: false });
  pointers.set(event.pointerId, event);
  anchorGesture(action);
});
$("stage").addEventListener("pointermove", (event) => {
  if (!pointers.has(event.pointerId)) return;
  pointers.set(event.pointerId, event);
  const start = gesture.events.get(event.pointerId);
  if (!state.isDragging && Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) < DRAG_THRESHOLD_PIXELS) return;
  setPlacement(computeGesturePlacement(), !state.isDragging);
  updateState({ isDragging: true });
});
for (const name of ["pointerup", "pointercancel"]) {
  $("stage").addEventListener(name, (event) => {
    if (!pointers.delete(event.pointerId)) return;
    if (pointers.size) return anchorGesture("move");
    gesture = null;
    updateState({ isDragging: false });
  });
}

$("design-area").onkeydown = (event) => {
  const [direction, steps] = [ARROW_DIRECTIONS[event.key], KEY_ACTIONS[event.key]];
  if (!(direction || steps) || event.metaKey || (event.ctrlKey && !event.altKey)) return; // AltGr types brackets
  event.preventDefault();
  const [reference, { placement }, [scaleSteps, rotationSteps]] = [getReference(), getHistory(), steps ?? [0, 0]];
  const distance = KEY_STEPS.move * (event.shiftKey ? 5 : 1);
  const position = planeToFrame(reference, getCenter(reference, placement)).map((value, axis) => value + distance * (direction?.[axis] ?? 0));
  const [scale, degrees] = [placement.scale * KEY_STEPS.scale ** scaleSteps, placement.rotate + KEY_STEPS.degrees * rotationSteps];
  setPlacement(createPlacement(reference, frameToPlane(reference, position), scale, degrees), !event.repeat);
};
document.addEventListener("keydown", (event) => {
  const key = event.key?.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key) || event.target.matches("input[type=text]") || gesture || state.picker) return;
  event.preventDefault();
  key === "y" || event.shiftKey ? redoEdit() : undoEdit();
});
$("undo").onclick = undoEdit;
$("redo").onclick = redoEdit;
$("reset").onclick = () => setPlacement(DEFAULT_PLACEMENT, true);

function positionHandle(handle, position) {
  const [left, top] = position.map((value) => `clamp(10px, ${toPercent(value)}, 100% - 10px)`);
  Object.assign(handle.style, { left, top });
}

subscribe(() => {
  const [reference, texture, { placement, past, future }] = [getReference(), getTexture(), getHistory()];
  $("undo").disabled = !past.length;
  $("redo").disabled = !future.length;
  $("reset").disabled = placement === DEFAULT_PLACEMENT;
  setProperties($("editor"), { hidden: !reference || !texture || Boolean(state.picker) });
  if ($("editor").hidden) return;
  const locatePoint = (point) => designToFrame(reference, placement, texture.width / texture.height, point);
  const corners = CORNERS.map(locatePoint);
  $("design-area").style.clipPath = `polygon(${corners.map((corner) => corner.map(toPercent).join(" "))})`;
  $("design-outline").setAttribute("points", corners.join(" "));
  $("editor").querySelectorAll("[data-action=resize]").forEach((handle, index) => positionHandle(handle, corners[index]));
  const [center, top] = [[0, 0], [0, -0.5]].map(locatePoint);
  const topPixels = Math.hypot((top[0] - center[0]) * $("editor").clientWidth, (top[1] - center[1]) * $("editor").clientHeight);
  positionHandle($("rotation-handle"), locatePoint([0, -0.5 * (1 + ROTATION_HANDLE_PIXELS / (topPixels || 1))]));
});
