// Element creation and number formatting. Untrusted text is inserted only as text nodes.

const elements = Object.fromEntries(
  [...document.querySelectorAll("[id]")].map((element) => [element.id, element]),
);

const formatInteger = new Intl.NumberFormat("en").format;
const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
// Rounds down, so that a member stays in its group at a threshold equal to its displayed score.
const formatScore = new Intl.NumberFormat("en", {
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
  roundingMode: "floor",
}).format;

/** Returns a new `tagName` element with `attributes` and the truthy `children`. */
function createElement(tagName, attributes, ...children) {
  const element = document.createElement(tagName);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter(Boolean));
  return element;
}

/** Returns at most `maxLength` code units of `text`, without splitting a surrogate pair. */
function truncateText(text, maxLength) {
  return text.length > maxLength ? text.slice(0, maxLength).replace(/[\ud800-\udbff]$/, "") : text;
}

/** Displays `message` at the bottom of the viewport, with an Undo button if `canUndo`. */
function showNotification(message, { isError = false, canUndo = false } = {}) {
  elements.notification.hidden = false;
  elements.notification.classList.toggle("error", isError);
  elements.notificationText.textContent = message;
  elements.undoButton.hidden = !canUndo;
}

elements.dismissButton.onclick = () => (elements.notification.hidden = true);
