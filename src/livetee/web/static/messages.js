// Draws each error beside the control that caused it, and the server's warnings.

import { $, createElement, setProperties } from "./dom.js";
import { retryRequests } from "./requests.js";
import { getDesign, setError, state, subscribe, updateState, watchInputs } from "./store.js";

const ERROR_IDS = ["stage-error", "design-error", "print-error", "onboard-error"];
const capitalize = (text) => text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));
const createButton = (textContent, onclick, properties) => createElement("button", { type: "button", textContent, onclick, ...properties });
const createDismissButton = (onclick) => createButton("×", onclick, { ariaLabel: "Dismiss", className: "dismiss" });

function getRequestError() {
  const isShown = state.view === "file" && !state.picker && !state.opening;
  return isShown ? (state.layers.error ?? state.result.error) : null;
}

// An error of the layers or of the result stays until their inputs change or a retry succeeds.
function drawError(id, entry, requestError) {
  const { message, retry } = entry ?? { message: requestError?.message, retry: requestError?.isPermanent ? null : retryRequests };
  if (!message) return $(id).replaceChildren();
  const clearError = () => setError(id, null);
  const retryButton = createButton("Retry", () => {
    clearError();
    retry();
  });
  $(id).replaceChildren(createElement("p", { textContent: capitalize(message) }), ...(retry ? [retryButton] : []), ...(entry ? [createDismissButton(clearError)] : []));
  $(id).scrollIntoView({ block: "nearest" });
}

for (const id of ERROR_IDS) {
  watchInputs(
    () => [state.errors[id] ?? null, id === "stage-error" ? getRequestError() : null],
    (entry, requestError) => drawError(id, entry, requestError),
  );
}

function listWarnings() {
  const warnings = new Set([...(getDesign()?.warnings ?? []), ...((state.view === "file" && state.result.value?.warnings) || [])]);
  return [...warnings].filter((warning) => !state.dismissedWarnings.includes(warning));
}

const warningText = createElement("p");
const dismissButton = createDismissButton(() => updateState({ dismissedWarnings: [...state.dismissedWarnings, ...listWarnings()] }));
$("warnings").append(warningText, dismissButton);
subscribe(() => {
  const textContent = listWarnings().map(capitalize).join("\n");
  setProperties(warningText, { textContent });
  $("warnings").hidden = !textContent || Boolean(state.picker);
});
