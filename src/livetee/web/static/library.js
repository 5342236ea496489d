// The designs and prints. The user's files are kept in the browser, and are sent with each request that uses them.

import { addToken, checkFileSize, createInputError, fetchJson, sendRequest } from "./api.js";
import { deleteRecord, loadRecords, readSetting, saveRecord, writeSetting } from "./storage.js";
import { EMPTY_HISTORY, setError, state, updateState, watchInputs } from "./store.js";

const LIST_KEYS = { design: "uploadedDesigns", print: "prints" };
const toEntry = (record) => ({ ...record, thumbnailUrl: URL.createObjectURL(record.thumbnail) });

export function selectEntry(kind, id) {
  setError(`${kind}-error`, null);
  if (state.view === "file") setError("stage-error", null);
  // A placement is relative to its print.
  if (kind === "print" && id !== state.printId) updateState({ histories: { file: EMPTY_HISTORY, live: EMPTY_HISTORY } });
  updateState({ [`${kind}Id`]: id });
}

function countPendingUpload(kind, change) {
  updateState({ pendingUploads: { ...state.pendingUploads, [kind]: (state.pendingUploads[kind] ?? 0) + change } });
}

// Adds and selects `file` once the server has accepted it. A file that is already there is only selected.
export async function addEntry(kind, file, name = file.name) {
  countPendingUpload(kind, 1);
  try {
    checkFileSize(file, kind);
    // A copy, because the browser cannot read a File once it has changed on disk.
    const content = await file.arrayBuffer().catch(() => Promise.reject(createInputError("this cannot be read; choose a file")));
    const copy = new File([content], file.name, { type: file.type });
    const { blob, headers, warnings } = await sendRequest(`/api/check/${kind}`, { [kind]: copy });
    const record = { id: headers.get("X-Livetee-Digest"), name, file: copy, thumbnail: blob, warnings, addedAt: Date.now() };
    if (!state[LIST_KEYS[kind]].some(({ id }) => id === record.id)) {
      updateState({ [LIST_KEYS[kind]]: [...state[LIST_KEYS[kind]], toEntry(record)] });
      saveRecord(kind, record);
    }
    selectEntry(kind, record.id);
  } finally {
    countPendingUpload(kind, -1);
  }
}

export async function uploadFiles(kind, files) {
  setError(`${kind}-error`, null);
  const failures = [];
  for (const file of files) await addEntry(kind, file).catch((error) => failures.push({ file, error }));
  if (!failures.length) return;
  const message = failures.map(({ file, error }) => (files.length > 1 ? `${file.name}: ` : "") + error.message).join("\n");
  const retriedFiles = failures.filter(({ error }) => !error.isPermanent).map(({ file }) => file);
  setError(`${kind}-error`, { message, isPermanent: !retriedFiles.length }, () => uploadFiles(kind, retriedFiles));
}

export function deleteEntry(kind, entry) {
  if (state[`${kind}Id`] === entry.id) selectEntry(kind, null);
  updateState({ [LIST_KEYS[kind]]: state[LIST_KEYS[kind]].filter((other) => other !== entry) });
  URL.revokeObjectURL(entry.thumbnailUrl);
  deleteRecord(kind, entry.id);
}

// Unchanged designs keep their identity, so that the result is not redrawn.
export async function loadServerDesigns() {
  const serverDesigns = (await fetchJson("/api/designs")).map(({ name, version }) => {
    const thumbnailUrl = addToken(`/api/designs/${encodeURIComponent(name)}?version=${version ?? 0}`);
    return state.serverDesigns.find((design) => design.thumbnailUrl === thumbnailUrl) ?? { id: `name:${name}`, name, thumbnailUrl };
  });
  updateState({ serverDesigns, designId: state.designId ?? serverDesigns[0].id });
}

export async function loadStoredEntries() {
  for (const [kind, listKey] of Object.entries(LIST_KEYS)) {
    const idKey = `${kind}Id`;
    const records = (await loadRecords(kind)).sort((first, second) => first.addedAt - second.addedAt);
    updateState({ [listKey]: records.map(toEntry), [idKey]: readSetting(idKey) || null });
    watchInputs(
      () => [state[idKey]],
      (id) => writeSetting(idKey, id ?? ""),
    );
  }
}
