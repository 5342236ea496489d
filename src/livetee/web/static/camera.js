// The live view: sends camera frames to the server and draws the responses. Frames are dropped at MAX_FRAMES_IN_FLIGHT.

import { fetchJson, openSocket } from "./api.js";
import { $, createElement, createSecret, setProperties } from "./dom.js";
import { copyFrame, drawJpeg } from "./media.js";
import { readSetting, writeSetting } from "./storage.js";
import { CAMERA_OFF, getDesign, getPrint, setError, state, subscribe, updateState } from "./store.js";

const MAX_FRAMES_IN_FLIGHT = 2;
const MAX_FRAME_SIDE = 1280;
const STALL_TIMEOUT_SECONDS = 10;
const CAMERA_ERRORS = {
  NotAllowedError: "the camera is blocked; allow it under the icon left of the address bar, and in the system's privacy settings",
  NotFoundError: "no camera was found; connect one",
};
const room = readSetting("room") ?? createSecret();
writeSetting("room", room);
let facingMode = "user";
let session = null;

export const getCameraVideo = () => session.video;

export async function loadOutputUrl() {
  const { token } = await fetchJson(`/api/view-token?${new URLSearchParams({ room })}`);
  updateState({ outputUrl: `/output?${new URLSearchParams({ room, ...(token && { token }) })}` });
}

function stopCamera(errorMessage) {
  session?.stream?.getTracks().forEach((track) => track.stop());
  session?.socket?.close();
  session?.clock?.terminate();
  session = null;
  updateState({ camera: CAMERA_OFF, picker: null });
  if (errorMessage) setError("stage-error", new Error(errorMessage), startCamera);
}

// Sends the settings that differ from `sent`, and records them there.
function sendSettings(socket, sent) {
  const settings = { print: getPrint(), design: getDesign(), placement: state.histories.live.placement };
  const { print, design, placement } = settings;
  const send = (message, file) => {
    socket.send(JSON.stringify(message));
    if (file) socket.send(file);
  };
  if (print !== sent.print) send({ print: print.file?.name ?? null }, print.file);
  if (design !== sent.design) send(design.file ? { upload: design.file.name } : { design: design.name }, design.file);
  if (placement !== sent.placement) send({ placement });
  Object.assign(sent, settings);
}

function streamFrames(thisSession) {
  const { video, stream } = thisSession;
  const [track] = stream.getVideoTracks();
  const [canvas, sentSettings] = [createElement("canvas"), {}];
  const socket = (thisSession.socket = openSocket(`/api/live?${new URLSearchParams({ room })}`));
  let [sentCount, acknowledgedCount, frameTimes, report] = [0, 0, [], {}];
  let [lastResponseTime, lastCaptureTime] = [performance.now(), performance.now()];

  socket.onclose = ({ reason }) => {
    if (session !== thisSession) return;
    stopCamera(reason || "the connection to the server was lost; check that livetee serve is running");
    if (!reason) loadOutputUrl().catch(() => {}); // a WebSocket does not report a 401, but this request does
  };
  socket.onmessage = async ({ data }) => {
    if (session !== thisSession) return;
    lastResponseTime = performance.now();
    if (typeof data === "string") {
      report = JSON.parse(data);
      acknowledgedCount = report.frame ?? acknowledgedCount;
      return report.error && stopCamera(report.error);
    }
    const { prints: printCount, reference } = report;
    await drawJpeg($("screen"), data);
    if (session !== thisSession) return;
    frameTimes = [...frameTimes.filter((time) => time > lastResponseTime - 1000), lastResponseTime];
    updateState({ camera: { status: "on", size: [$("screen").width, $("screen").height], frameRate: frameTimes.length, printCount, reference } });
  };

  // A worker's timer is not throttled while the page is in the background, as it is when OBS shows the output.
  thisSession.clock = new Worker("/static/clock.js");
  thisSession.clock.onmessage = () => {
    if (session !== thisSession) return;
    const hasStalled = (time) => performance.now() - time > 1000 * STALL_TIMEOUT_SECONDS;
    const isCapturing = !track.muted && video.videoWidth > 0;
    if (isCapturing) lastCaptureTime = performance.now();
    else lastResponseTime = performance.now(); // no response is expected
    if (track.readyState === "ended" || hasStalled(lastCaptureTime)) return stopCamera("the camera stopped; reconnect it, and close other programs that use it");
    if (hasStalled(lastResponseTime)) return stopCamera(`the server has not responded for ${STALL_TIMEOUT_SECONDS} s; check that livetee serve is running`);
    if (!isCapturing || socket.readyState !== WebSocket.OPEN || sentCount - acknowledgedCount >= MAX_FRAMES_IN_FLIGHT) return;
    sendSettings(socket, sentSettings);
    sentCount += 1;
    copyFrame(video, MAX_FRAME_SIDE, undefined, canvas).toBlob((jpeg) => socket.readyState === WebSocket.OPEN && socket.send(jpeg), "image/jpeg", 0.88);
  };
}

async function startCamera() {
  stopCamera();
  setError("stage-error", null);
  if (!navigator.mediaDevices) return setError("stage-error", new Error("browsers give the camera to HTTPS pages only; run livetee serve --phone"));
  const thisSession = (session = {});
  updateState({ camera: { status: "starting" } });
  try {
    thisSession.stream = await navigator.mediaDevices.getUserMedia({ video: { width: 1280, height: 720, facingMode } });
    if (session !== thisSession) return thisSession.stream.getTracks().forEach((track) => track.stop());
    thisSession.video = createElement("video", { muted: true, playsInline: true, srcObject: thisSession.stream });
    await thisSession.video.play();
    if (session === thisSession) streamFrames(thisSession);
  } catch (error) {
    if (session === thisSession) stopCamera(CAMERA_ERRORS[error.name] ?? "the camera cannot be started; close other programs that use it");
  }
}

$("camera").onclick = () => (session ? stopCamera() : startCamera());
$("flip").onclick = () => {
  facingMode = facingMode === "user" ? "environment" : "user";
  startCamera();
};

subscribe(() => {
  if (session && state.view !== "live") stopCamera();
  const { status, frameRate } = state.camera;
  setProperties($("camera"), { textContent: status === "off" ? "Start the camera" : "Stop the camera", disabled: !state.info });
  $("flip").disabled = status !== "on";
  $("screen").hidden = $("rate").hidden = status !== "on";
  setProperties($("rate"), { textContent: status === "on" ? `${frameRate} fps` : "" });
});
