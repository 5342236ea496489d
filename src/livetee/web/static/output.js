// Draws the output frames of the live view in the same room, and clears them when they stop.

import { $ } from "./dom.js";
import { drawJpeg } from "./media.js";

const FRAME_TIMEOUT_MILLISECONDS = 3000;
const clearCanvas = () => ($("screen").width = 0);
let drawQueue = Promise.resolve();
let clearTimer;

function subscribeToRoom() {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/api/watch${location.search}`);
  socket.onmessage = ({ data }) => {
    drawQueue = drawQueue.then(() => drawJpeg($("screen"), data)).catch(clearCanvas);
    clearTimeout(clearTimer);
    clearTimer = setTimeout(clearCanvas, FRAME_TIMEOUT_MILLISECONDS);
  };
  socket.onclose = () => {
    drawQueue = drawQueue.then(clearCanvas);
    setTimeout(subscribeToRoom, 1000);
  };
}

subscribeToRoom();
