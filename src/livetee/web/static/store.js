// The page's one store. Event handlers call updateState, and subscribers draw the page and send requests from the state.

export const DEFAULT_PLACEMENT = { scale: 1, offset: [0, 0], rotate: 0 };
export const EMPTY_HISTORY = { placement: DEFAULT_PLACEMENT, past: [], future: [] };
export const IDLE_REQUEST = { status: "idle" };
export const CAMERA_OFF = { status: "off" };

// Values are replaced and never mutated, so that subscribers can compare them by identity.
export const state = {
  info: null, // of /api/info
  tokenPrompt: null, // { message } while the server rejects the token
  isStorageAvailable: true,
  view: "file", // or "live"
  errors: {}, // { message, retry } by the id of the element that shows it
  dismissedWarnings: [],

  serverDesigns: [], // { id, name, thumbnailUrl }
  uploadedDesigns: [], // the same, with file and warnings
  designId: null,
  texture: null, // { design, pixels }
  serverPrint: null, // as a design
  prints: [], // as uploaded designs
  printId: null,
  pendingUploads: {}, // the number of files being checked, by "design" or "print"

  source: null, // { file, isClip, media, size, initialLayers }
  opening: null, // { name, fraction, cancel } while a new source is being checked
  pausedTime: null, // seconds; null for a photo, and while a clip plays
  isMuted: true,
  split: 0, // percent of the width that shows the source
  layers: IDLE_REQUEST, // { status, inputs, value, error, fraction }; see requests.js
  result: IDLE_REQUEST,

  histories: { file: EMPTY_HISTORY, live: EMPTY_HISTORY },
  isDragging: false,
  mockupPosition: "full-front", // or "left-chest"
  shirtColor: null, // "#rrggbb", or null for the photo's own
  picker: null, // { frame, box } while the user marks a print

  camera: CAMERA_OFF, // { status: "off", "starting" or "on", size, frameRate, printCount, reference }
  recording: null, // { status: "running" or "done", url, fileName }
  outputUrl: null,
  job: { state: "unavailable" }, // of /api/onboard
  isJobStarting: false,
};

const subscribers = [];
let isDirty = false;

function notifySubscribers() {
  isDirty = false;
  for (const subscriber of subscribers) {
    try {
      subscriber();
    } catch (error) {
      reportError(error);
    }
  }
}

// Subscribers run in a microtask, so the browser paints no intermediate state.
export function updateState(changes) {
  Object.assign(state, changes);
  if (!isDirty) queueMicrotask(notifySubscribers);
  isDirty = true;
}

export const subscribe = (subscriber) => subscribers.push(subscriber);
export const areSameInputs = (first, second) => first === second || Boolean(first && second && first.every((value, index) => value === second[index]));

// Calls `callback` with the values of `getInputs` whenever one of them changes.
export function watchInputs(getInputs, callback) {
  let previous;
  subscribe(() => {
    const inputs = getInputs();
    if (!areSameInputs(inputs, previous)) callback(...(previous = inputs));
  });
}

// Shows `error` in the element `id`, or clears it. `retry` is offered unless the server rejected the input itself.
export function setError(id, error, retry) {
  const entry = error && { message: error.message, retry: error.isPermanent ? null : retry };
  updateState({ errors: { ...state.errors, [id]: entry } });
}

export const listDesigns = () => [...state.serverDesigns, ...state.uploadedDesigns];
export const listPrints = () => (state.serverPrint ? [state.serverPrint, ...state.prints] : []);
export const getDesign = () => listDesigns().find(({ id }) => id === state.designId) ?? listDesigns()[0];
export const getPrint = () => state.prints.find(({ id }) => id === state.printId) ?? state.serverPrint;
export const getHistory = () => state.histories[state.view];

// The rectangle to which the placement is relative, or nothing if the design cannot be edited now.
export function getReference() {
  if (state.view === "live") return state.camera.reference;
  const layers = state.layers.value;
  if (layers?.mode !== "mockup") return layers?.reference;
  if (state.source.isClip) return null;
  // A wide design rests above the center of a full-front area, at restY in the area's plane.
  const [{ aspect, anchor }, pixels] = [layers.reference, state.texture?.pixels];
  const spareHeight = pixels ? Math.max(0, 1 - (aspect * pixels.height) / pixels.width) : 0;
  return { ...layers.reference, restY: (anchor - 0.5) * spareHeight };
}
