// Plays a clip and its result in step. The result, or else the source, provides the clock and the sound.

import { $, setProperties } from "./dom.js";
import { state, subscribe, updateState } from "./store.js";

const MAX_DRIFT_SECONDS = 0.1;
let clock = null;

const listVideos = () => (state.source?.isClip ? [state.result.value?.media, state.source.media].filter(Boolean) : []);
const formatTime = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

function seekClip(pausedTime) {
  for (const video of listVideos()) {
    video.pause();
    video.currentTime = pausedTime;
  }
  updateState({ pausedTime });
}

export function pauseClip() {
  if (state.pausedTime === null) seekClip(clock.currentTime);
}

function followClock() {
  const source = state.source.media;
  if (!clock.paused && !source.seeking && Math.abs(source.currentTime - clock.currentTime) > MAX_DRIFT_SECONDS) source.currentTime = clock.currentTime;
  const time = state.pausedTime ?? clock.currentTime;
  Object.assign($("seek"), { max: source.duration, value: time, ariaValueText: `${formatTime(time)} of ${formatTime(source.duration)}` });
}

subscribe(() => {
  const videos = listVideos();
  const shouldPlay = state.view === "file" && state.pausedTime === null;
  $("clip-tools").hidden = !videos.length || state.view !== "file" || Boolean(state.picker);
  if (clock !== (videos[0] ?? null)) {
    if (clock) clock.ontimeupdate = null;
    clock = videos[0] ?? null;
    if (clock) clock.ontimeupdate = followClock;
    if (videos.length > 1) clock.currentTime = state.pausedTime ?? state.source.media.currentTime;
  }
  for (const video of videos) {
    video.muted = state.isMuted || video !== clock;
    if (!shouldPlay) video.pause();
    else if (video.paused) video.play().catch(({ name }) => name === "NotAllowedError" && clock && pauseClip());
  }
  if (clock) followClock();
  setProperties($("play"), { textContent: state.pausedTime === null ? "Pause" : "Play" });
  setProperties($("sound"), { textContent: state.isMuted ? "Unmute" : "Mute" });
});

$("play").onclick = () => (state.pausedTime === null ? pauseClip() : updateState({ pausedTime: null }));
$("sound").onclick = () => updateState({ isMuted: !state.isMuted });
$("seek").oninput = () => seekClip($("seek").valueAsNumber);
