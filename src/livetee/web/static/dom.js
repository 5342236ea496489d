// DOM helpers. Text from files and from the server is only assigned to textContent, never parsed as HTML.

export const $ = (id) => document.getElementById(id);
export const createElement = (tag, properties) => Object.assign(document.createElement(tag), properties);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const toPercent = (fraction) => `${100 * fraction}%`;
export const removeSuffix = (fileName) => fileName.replace(/\.[^.]*$/, "");
export const createSecret = () => crypto.getRandomValues(new Uint32Array(4)).join("");
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// Assigns only the properties that differ, so that a live region does not repeat itself and an image does not reload.
export function setProperties(element, properties) {
  for (const [name, value] of Object.entries(properties)) if (element[name] !== value) element[name] = value;
}

export function setChildren(parent, children) {
  const isSame = parent.children.length === children.length && children.every((child, index) => child === parent.children[index]);
  if (!isSame) parent.replaceChildren(...children);
}

// Enables the link if `url` is set, and otherwise disables it.
export function setLink(link, url, download) {
  url ? link.setAttribute("href", url) : link.removeAttribute("href");
  setProperties(link, { ariaDisabled: String(!url), ...(download && { download }) });
}

// Calls `callback` with the selected files. The input is cleared, so that the same file can be selected again.
export function onFilesSelected(input, callback) {
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) callback(files);
  });
}

// The pointer's position in fractions of the element's width and height.
export function getPointerPosition({ clientX, clientY }, element) {
  const { left, top, width, height } = element.getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / height];
}

export const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
