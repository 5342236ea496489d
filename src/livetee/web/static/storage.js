// What the browser keeps between visits. If site data is blocked or full, nothing is saved and the page still works.

import { updateState } from "./store.js";

const STORE_NAMES = ["design", "print"];
let database;

const waitForRequest = (request) => new Promise((resolve, reject) => Object.assign(request, { onsuccess: () => resolve(request.result), onerror: reject }));

async function runTransaction(storeName, mode, createRequest) {
  try {
    database ??= waitForRequest(
      Object.assign(indexedDB.open("livetee", 1), {
        onupgradeneeded: ({ target }) => STORE_NAMES.forEach((name) => target.result.createObjectStore(name, { keyPath: "id" })),
      }),
    );
    const transaction = (await database).transaction(storeName, mode);
    const request = createRequest(transaction.objectStore(storeName));
    await new Promise((resolve, reject) => Object.assign(transaction, { oncomplete: resolve, onabort: reject }));
    return request.result;
  } catch {
    updateState({ isStorageAvailable: false });
  }
}

export const loadRecords = async (storeName) => (await runTransaction(storeName, "readonly", (store) => store.getAll())) ?? [];
export const saveRecord = (storeName, record) => runTransaction(storeName, "readwrite", (store) => store.put(record));
export const deleteRecord = (storeName, id) => runTransaction(storeName, "readwrite", (store) => store.delete(id));

export function readSetting(name) {
  try {
    return localStorage.getItem(name);
  } catch {
    return null;
  }
}

export function writeSetting(name, value) {
  try {
    localStorage.setItem(name, value);
  } catch {
    updateState({ isStorageAvailable: false });
  }
}
