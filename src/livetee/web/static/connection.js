// Loads the server's state, and asks for the token when the server rejects it.

import { addToken, fetchJson, submitToken } from "./api.js";
import { loadOutputUrl } from "./camera.js";
import { $, setLink, setProperties } from "./dom.js";
import { loadServerDesigns } from "./library.js";
import { pollJob } from "./onboard.js";
import { retryRequests } from "./requests.js";
import { setError, state, subscribe, updateState, watchInputs } from "./store.js";

async function loadServerState() {
  const [info] = await Promise.all([fetchJson("/api/info"), loadServerDesigns(), loadOutputUrl()]);
  const serverPrint = { id: null, name: info.print.replace(/^file:/, ""), thumbnailUrl: addToken("/api/print.webp") };
  updateState({ info, serverPrint: state.serverPrint?.name === serverPrint.name ? state.serverPrint : serverPrint });
  await pollJob();
}

// The server sends this page in place of any other that lacks the token.
export async function connectToServer(token) {
  try {
    if (token && (await submitToken(token))) {
      if (location.pathname !== "/") return location.replace(`${location.pathname}?${new URLSearchParams({ ...Object.fromEntries(new URLSearchParams(location.search)), token })}`);
      // Without the cookie, a reload needs the token in the address.
      history.replaceState(null, "", addToken("/"));
      updateState({ tokenPrompt: null, errors: {} });
    }
    await loadServerState();
    retryRequests();
  } catch (error) {
    if (error.status === 401) updateState({ tokenPrompt: { message: token ? "That token is not valid. The server may have restarted with a new one." : "" } });
    else if (state.tokenPrompt) updateState({ tokenPrompt: { message: error.message } });
    else setError("stage-error", error, () => connectToServer(token));
  }
}

$("token-form").onsubmit = (event) => {
  event.preventDefault();
  connectToServer($("token").value.trim().replace(/^.*[?&]token=/, ""));
};
// Escape must not close the dialog, because nothing behind it works.
$("token-dialog").onclose = () => state.tokenPrompt && $("token-dialog").showModal();

subscribe(() => {
  const { tokenPrompt, info } = state;
  if (Boolean(tokenPrompt) !== $("token-dialog").open) tokenPrompt ? $("token-dialog").showModal() : $("token-dialog").close();
  setProperties($("token-error"), { textContent: tokenPrompt?.message ?? "" });
  $("sample").hidden = $("printable").hidden = info?.print !== "base";
  setLink($("obs"), state.outputUrl);
});
watchInputs(
  () => [state.info],
  () => document.querySelectorAll("[data-path]").forEach((link) => setLink(link, addToken(link.dataset.path))),
);
