// Marking pairs, by pointer, keyboard or file, and undoing that.

const undoStack = []; // lists of inverse changes
let pendingEdit = Promise.resolve();

const listMemberRows = () => [...elements.cardList.querySelectorAll(".member")];
const getFocusedRow = () => document.activeElement.closest(".member");

/** Runs the async function `edit` after the earlier ones, and reports its error. */
function enqueueEdit(failurePrefix, edit) {
  pendingEdit = pendingEdit
    .then(edit)
    .catch((error) => showNotification(`${failurePrefix}: ${error.message}.`, { isError: true }));
}

/** Focuses `row`, and scrolls it out from under the sticky bar and its card's head. */
function focusRow(row) {
  if (!row) return;
  const headRow = row.parentElement.firstElementChild;
  row.style.scrollMarginTop = `${elements.stickyBar.offsetHeight + headRow.offsetHeight}px`;
  row.focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
}

/** Regroups in place. The focus stays on its row, or moves to the next if that row is gone. */
function regroupInPlace() {
  const identifyRow = ({ dataset }) => `${dataset.node},${dataset.head}`;
  const focusedIndex = listMemberRows().indexOf(getFocusedRow());
  const candidateIds = focusedIndex < 0 ? [] : listMemberRows().slice(focusedIndex).map(identifyRow);
  regroup(state.grouping.threshold, { keepsPosition: true });
  if (focusedIndex < 0) return;
  const rows = listMemberRows();
  const rowsById = new Map(rows.map((row) => [identifyRow(row), row]));
  const row = candidateIds.map((id) => rowsById.get(id)).find(Boolean);
  focusRow(row ?? rows[focusedIndex] ?? rows.at(-1));
}

/** Commits `changes` as one step of the undo history, and displays `message`. */
async function editLabels(changes, message) {
  undoStack.push(await commitChanges(changes));
  regroupInPlace();
  showNotification(message, { canUndo: true });
}

/** Assigns `label` to the pair in the member `row`. A null `label` removes its mark. */
function markRow(row, label) {
  const nodes = [row.dataset.head, row.dataset.node].map(Number);
  const names = nodes.toReversed().map(formatNodeName).join(" and ");
  const action = ["Marked Different", "Marked Same"][label] ?? "Unmarked";
  return editLabels([[getLabelPairKey(...nodes), label]], `${action}: ${names}.`);
}

/** Reverts the most recent edit. */
function undoEdit() {
  enqueueEdit("Not undone", async () => {
    if (!undoStack.length) return showNotification("Nothing to undo. Earlier marks are under Marks.");
    await commitChanges(undoStack.at(-1));
    undoStack.pop();
    regroupInPlace();
    showNotification("Undone.");
  });
}

/** Moves the focus by `step` rows. It expands a collapsed group, and continues on another page. */
function moveFocus(step) {
  const [rows, focusedRow] = [listMemberRows(), getFocusedRow()];
  if (!focusedRow) {
    const barBottom = elements.stickyBar.getBoundingClientRect().bottom;
    return focusRow(rows.find((row) => row.getBoundingClientRect().top >= barBottom));
  }
  const expandButton = focusedRow.parentElement.nextElementSibling;
  if (step > 0 && !focusedRow.nextElementSibling && !expandButton.hidden) {
    return expandButton.click();
  }
  const nextRow = rows[rows.indexOf(focusedRow) + step];
  const pageButton = step > 0 ? elements.nextButton : elements.previousButton;
  if (nextRow || pageButton.disabled) return focusRow(nextRow);
  pageButton.click();
  focusRow(listMemberRows().at(step > 0 ? 0 : -1));
}

/** Assigns `label` to the focused row, and moves the focus to the next. */
function markFocusedRow(label) {
  enqueueEdit("Not marked", async () => {
    const row = getFocusedRow();
    if (!row) return moveFocus(1);
    if (!row.querySelector(".label").disabled) await markRow(row, label);
    if (getFocusedRow()?.dataset.node === row.dataset.node) moveFocus(1);
  });
}

const SHORTCUTS = {
  j: () => enqueueEdit("Not moved", () => moveFocus(1)),
  k: () => enqueueEdit("Not moved", () => moveFocus(-1)),
  s: () => markFocusedRow(SAME),
  d: () => markFocusedRow(DIFFERENT),
  u: undoEdit,
  "/": () => elements.searchInput.select(),
};

document.onkeydown = (event) => {
  const { target, key, ctrlKey, metaKey, altKey } = event;
  if (target === elements.searchInput && key === "Enter") return moveFocus(1);
  const isTyping = target.matches("input:not([type=range]), select");
  const shortcut = SHORTCUTS[key.toLowerCase()];
  if (!shortcut || isTyping || ctrlKey || metaKey || altKey) return;
  event.preventDefault();
  shortcut();
};
elements.cardList.onclick = ({ target, detail: clickCount }) => {
  // The second click of a double click could hit the row that replaced the marked one.
  if (!target.matches(".label") || clickCount > 1) return;
  const label = target.ariaPressed === "false" ? Number(target.value) : null;
  enqueueEdit("Not marked", () => markRow(target.closest(".member"), label));
};
elements.undoButton.onclick = undoEdit;
elements.loadButton.onclick = () => elements.labelFileInput.click();
elements.labelFileInput.onchange = ({ target }) => {
  const [file] = target.files;
  enqueueEdit(`${file.name} was not loaded`, async () => {
    const changes = (await readLabelFile(file).finally(() => (target.value = ""))).map(convertToChange);
    const finalLabels = new Map(changes);
    const conflict = changes.find(([pairKey, label]) => finalLabels.get(pairKey) !== label);
    if (conflict) {
      const names = parsePairKey(conflict[0]).map(formatNodeName).join(" and ");
      throw new Error(`it marks ${names} both Same and Different`);
    }
    const message = `Loaded ${formatCount(finalLabels.size, "mark")} from ${file.name}.`;
    await editLabels([...finalLabels], message);
  });
};
// Synchronizes the tabs that display a report.
addEventListener("storage", ({ key }) => {
  if (key !== STORAGE_KEY || isServed) return;
  loadStoredLabels();
  regroupInPlace();
});

const initialContradiction = findContradiction(labels);
if (initialContradiction) {
  showNotification(`Under Marks, undo one: ${formatContradiction(initialContradiction)}.`, { isError: true });
}
