// The onboarding form and its progress.

import { fetchJson } from "./api.js";
import { $, removeSuffix, setProperties } from "./dom.js";
import { loadServerDesigns } from "./library.js";
import { isVideoFile } from "./media.js";
import { getDesign, setError, state, subscribe, updateState, watchInputs } from "./store.js";

const POLL_MILLISECONDS = 1000;
const MAX_STEM_LENGTH = 44; // a name has at most 48 characters, with its number
const TITLES = { running: "Onboarding", done: "Onboarded", failed: "Could not onboard" };
let pollTimer;

function suggestName(fileName) {
  const words = removeSuffix(fileName).normalize("NFC").replace(/[^\p{L}\p{M}\p{N}_]+/gu, "-").replace(/^[^\p{L}\p{N}]+/u, "");
  const stem = [...words].slice(0, MAX_STEM_LENGTH).join("").replace(/-$/, "") || "design";
  const takenNames = new Set(state.serverDesigns.map(({ name }) => name.toLowerCase()));
  let [name, number] = [stem, 1];
  while (takenNames.has(name.toLowerCase())) name = `${stem}-${++number}`;
  return name;
}

// Polls while the job runs, and after a failed poll, so that the page always reaches the server's state.
export async function pollJob() {
  const previous = state.job;
  let job;
  try {
    job = await fetchJson("/api/onboard");
    if (previous.state === "running" && (job.state !== "running" || job.name !== previous.name)) {
      await loadServerDesigns();
      if (!job.name) job = { ...job, state: "failed", name: previous.name, message: "The server restarted, which stopped the onboarding." };
    }
  } catch {
    job = { ...previous, message: "The server does not respond. Retrying…", fraction: null };
  }
  if (state.job !== previous) return;
  updateState({ job });
  clearTimeout(pollTimer);
  if (job.state === "running") pollTimer = setTimeout(pollJob, POLL_MILLISECONDS);
}

async function startJob() {
  if (state.isJobStarting) return;
  setError("onboard-error", null);
  updateState({ isJobStarting: true });
  try {
    updateState({ job: await fetchJson("/api/onboard", { ...Object.fromEntries(new FormData($("onboard"))), design: getDesign().file }) });
  } catch (error) {
    setError("onboard-error", error, startJob);
  }
  updateState({ isJobStarting: false });
  pollJob();
}

$("onboard").onsubmit = (event) => {
  event.preventDefault();
  startJob();
};

subscribe(() => {
  const [{ job }, file] = [state, getDesign()?.file];
  $("onboard").hidden = !file || isVideoFile(file) || ["unavailable", "running"].includes(job.state);
  $("onboard-button").disabled = state.isJobStarting;
  $("job").hidden = !job.name;
  if (!job.name) return;
  setProperties($("job-name"), { textContent: `${TITLES[job.state]} ${job.name}` });
  setProperties($("job-message"), { textContent: job.message || `Finished: ${job.stages.at(-1) ?? "nothing yet"}` });
  $("job-bar").hidden = job.state !== "running";
  job.fraction ? ($("job-bar").value = job.fraction) : $("job-bar").removeAttribute("value");
  $("job-run").hidden = !job.run_url;
  if (job.run_url) $("job-run").firstChild.href = job.run_url;
});
watchInputs(
  () => [getDesign(), state.serverDesigns],
  (design) => {
    if (design?.file) $("onboard").elements.name.value = suggestName(design.name);
    setError("onboard-error", null);
  },
);
