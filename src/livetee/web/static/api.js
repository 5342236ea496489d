// Requests to the server, and its token.

import { createSecret, sleep } from "./dom.js";
import { state, updateState } from "./store.js";

const BUSY_RETRY_COUNT = 2; // the server may still be cancelling the previous clip
const BUSY_RETRY_MILLISECONDS = 1000;
const PROGRESS_POLL_MILLISECONDS = 300;
const READ_TIMEOUT_MILLISECONDS = 30_000; // of a GET request
let queryToken = ""; // set only if the browser blocks the token's cookie

export const createInputError = (message) => Object.assign(new Error(message), { isPermanent: true });
export const addToken = (path) => (queryToken ? `${path}${path.includes("?") ? "&" : "?"}token=${encodeURIComponent(queryToken)}` : path);
export const openSocket = (path) => new WebSocket(location.origin.replace("http", "ws") + addToken(path));

async function fetchOnce(path, fields, signal) {
  const body = fields && new FormData();
  for (const [name, value] of Object.entries(fields ?? {})) if (value !== undefined) body.append(name, value);
  try {
    signal ??= body ? null : AbortSignal.timeout(READ_TIMEOUT_MILLISECONDS);
    const response = await fetch(path, { method: body ? "POST" : "GET", body, signal });
    return { status: response.status, headers: response.headers, blob: await response.blob() };
  } catch {
    throw new Error("the server does not respond; check that livetee serve is running");
  }
}

// Resolves to { blob, headers, warnings }. With `fields`, the request is a POST.
export async function sendRequest(path, fields, signal) {
  let response = await fetchOnce(addToken(path), fields, signal);
  for (let count = 0; response.status === 503 && count < BUSY_RETRY_COUNT; count++) {
    await sleep(BUSY_RETRY_MILLISECONDS);
    response = await fetchOnce(addToken(path), fields, signal);
  }
  const { status, headers, blob } = response;
  if (status < 300) return { blob, headers, warnings: JSON.parse(headers.get("X-Livetee-Warnings") ?? "[]") };
  if (status === 401 && !state.tokenPrompt) updateState({ tokenPrompt: { message: "" } });
  const { detail = `the server responded with status ${status}` } = await parseJson({ blob }).catch(() => ({}));
  throw Object.assign(new Error(detail), { status, isPermanent: [404, 409, 413, 422].includes(status) });
}

export const parseJson = async ({ blob }) => JSON.parse(await blob.text());
export const fetchJson = async (...args) => parseJson(await sendRequest(...args));

// Like sendRequest, and calls `onProgress` with the processed fraction of the clip.
export async function sendClip(path, fields, signal, onProgress) {
  const progressId = createSecret();
  let isPending = true;
  (async () => {
    while (isPending) {
      await sleep(PROGRESS_POLL_MILLISECONDS);
      const progress = isPending && (await fetchJson(`/api/progress/${progressId}`).catch(() => null));
      if (isPending && progress && !signal.aborted) onProgress(progress.fraction);
    }
  })();
  return sendRequest(path, { ...fields, progress_id: progressId }, signal).finally(() => (isPending = false));
}

// Resolves to whether the server accepts `token`, which later requests then use.
export async function submitToken(token) {
  if ((await fetchOnce(`/api/info?${new URLSearchParams({ token })}`)).status === 401) return false;
  queryToken = (await fetchOnce("/api/info")).status === 401 ? token : "";
  return true;
}

export function checkFileSize(file, kind) {
  const megabytes = state.info?.limits[kind].megabytes;
  if (file.size > megabytes * 1e6) throw createInputError(`the ${kind} is larger than ${megabytes} MB; compress or downscale it`);
}
