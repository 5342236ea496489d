// The placement preset and the shirt color of a mock-up.

import { $ } from "./dom.js";
import { EMPTY_HISTORY, state, subscribe, updateState } from "./store.js";

$("mockup-position").onchange = () =>
  updateState({ mockupPosition: $("mockup-position").value, histories: { ...state.histories, file: EMPTY_HISTORY }, split: 0 });
$("shirt-color").onchange = () => updateState({ shirtColor: $("shirt-color").value, split: 0 });
$("original-color").onclick = () => updateState({ shirtColor: null });

subscribe(() => {
  const { view, source, mockupPosition, shirtColor } = state;
  // The initial layers keep the controls visible while those of another placement load.
  const layers = state.layers.value ?? source?.initialLayers;
  $("mockup").hidden = view !== "file" || source?.isClip || layers?.mode !== "mockup" || Boolean(layers.fallbackBox);
  $("mockup-position").value = mockupPosition;
  $("original-color").disabled = !shirtColor;
});
