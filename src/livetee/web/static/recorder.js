// Records the live view's output in the browser, without sound.

import { $, setLink, setProperties } from "./dom.js";
import { setError, state, subscribe, updateState } from "./store.js";

const MEDIA_TYPES = ["video/mp4;codecs=avc1", "video/webm;codecs=vp8", "video/mp4"];
const BITS_PER_SECOND = 6e6;
const mimeType = MEDIA_TYPES.find((type) => globalThis.MediaRecorder?.isTypeSupported(type));
let recorder = null;

function startRecording() {
  const [chunks, stream] = [[], $("screen").captureStream()];
  const type = mimeType.split(";")[0];
  recorder = new MediaRecorder(stream, { mimeType, videoBitsPerSecond: BITS_PER_SECOND });
  recorder.ondataavailable = ({ data }) => chunks.push(data);
  recorder.onstop = () => {
    stream.getTracks().forEach((track) => track.stop());
    const blob = new Blob(chunks, { type });
    if (!blob.size) setError("stage-error", new Error("the recording has no frames; record for longer"));
    updateState({ recording: blob.size ? { status: "done", url: URL.createObjectURL(blob), fileName: `livetee-live.${type.split("/")[1]}` } : null });
  };
  recorder.start(1000);
  URL.revokeObjectURL(state.recording?.url);
  updateState({ recording: { status: "running" } });
}

$("record").onclick = () => (state.recording?.status === "running" ? recorder.stop() : startRecording());

subscribe(() => {
  const { camera, recording } = state;
  const isRunning = recording?.status === "running";
  if (isRunning && camera.status !== "on") recorder.stop();
  setProperties($("record"), { textContent: isRunning ? "Stop recording" : "Record", disabled: camera.status !== "on", hidden: !mimeType });
  $("record").classList.toggle("recording", isRunning);
  $("download-recording").hidden = !mimeType;
  setLink($("download-recording"), recording?.url, recording?.fileName);
});
