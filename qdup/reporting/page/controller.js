// The page's state, its list of cards, and the controls that select them.

const CARDS_PER_PAGE = 30;

const minMergeLevel = merges.at(-1)?.[2] ?? initialThreshold;
const state = {
  initialGrouping: computeGrouping(runLabels, initialThreshold),
  grouping: null, // at the selected threshold, with `labels`
  viewName: "groups",
  search: null, // a result of `searchNodes`
  sortOrder: elements.sortOrder.value,
  cards: [], // those of the view that match the query
  pageIndex: 0,
  expandedCounts: new Map(), // head -> the number of displayed members
};

/** Renders the page of cards at `requestedIndex`, which is clamped to the valid range. */
function renderPage(requestedIndex) {
  const view = VIEWS[state.viewName];
  const pageCount = Math.ceil(state.cards.length / CARDS_PER_PAGE);
  state.pageIndex = Math.max(0, Math.min(requestedIndex, pageCount - 1));
  const start = state.pageIndex * CARDS_PER_PAGE;
  const cards = state.cards.slice(start, start + CARDS_PER_PAGE);
  elements.cardList.replaceChildren(...cards.map((card) => renderCard(state, card)));

  const range = `${formatInteger(start + 1)}–${formatInteger(start + cards.length)} of `;
  const total = formatCount(state.cards.length, `${state.search ? "matching " : ""}${view.noun}`);
  elements.cardCount.textContent = pageCount > 1 ? range + total : total;
  elements.sortOrder.hidden = state.viewName !== "groups";
  elements.legend.hidden = !pageCount;
  elements.emptyState.hidden = pageCount > 0;
  [elements.emptyHeading.textContent, elements.emptyHint.textContent] = state.search
    ? [`No ${view.noun} matches`, "Search covers the rows of this view, at this threshold."]
    : view.getEmptyMessage(state.grouping);
  elements.pagination.hidden = pageCount < 2;
  elements.pageInput.value = state.pageIndex + 1;
  elements.pageInput.max = pageCount;
  elements.pageCount.textContent = formatInteger(pageCount);
  elements.previousButton.disabled = state.pageIndex === 0;
  elements.nextButton.disabled = state.pageIndex >= pageCount - 1;
}

/** Scrolls up to the first card, if it is above the viewport. */
function scrollToFirstCard() {
  if (elements.reviewSection.getBoundingClientRect().top < 0) {
    elements.reviewSection.scrollIntoView();
  }
}

/** Renders the page at `pageIndex`, and moves the keyboard focus to it. */
function navigateToPage(pageIndex) {
  renderPage(pageIndex);
  scrollToFirstCard();
  elements.cardList.focus({ preventScroll: true });
}

/** Returns `groups` in the order of their nodes in `previousCards`, and new groups last. */
function sortByPreviousOrder(groups, previousCards) {
  const ranks = new Int32Array(texts.length).fill(previousCards.length);
  previousCards.forEach(({ head, members }, rank) => {
    for (const node of [head, ...members]) ranks[node] = rank;
  });
  const getRank = ({ head, members }) => Math.min(ranks[head], ranks[members[0]] + 0.5);
  return groups.toSorted((groupA, groupB) => getRank(groupA) - getRank(groupB));
}

/** Lists and renders the view's cards. `keepsPosition` retains their order and the page. */
function updateCards({ keepsPosition = false } = {}) {
  const { grouping, viewName, sortOrder } = state;
  const search = (state.search = searchNodes(elements.searchInput.value));
  const hasSearchMatch = ({ head, members }) =>
    !search || search.isMatch[head] || members.some((node) => search.isMatch[node]);
  for (const tab of elements.viewTabs.children) {
    let cards = VIEWS[tab.value].listCards(grouping).filter(hasSearchMatch);
    tab.lastElementChild.textContent = formatInteger(cards.length);
    tab.ariaCurrent = tab.value === viewName;
    if (tab.value !== viewName) continue;
    if (viewName === "groups") {
      cards.sort(GROUP_COMPARATORS[sortOrder]);
      if (keepsPosition) cards = sortByPreviousOrder(cards, state.cards);
    }
    state.cards = cards;
  }
  if (!keepsPosition) state.expandedCounts.clear();
  renderPage(keepsPosition ? state.pageIndex : 0);
  if (!keepsPosition) scrollToFirstCard();
}

/** Returns a message that compares `grouping` with the initial grouping. */
function formatThresholdEffect({ threshold, groups, duplicateNodes }) {
  const owner = isServed ? "collection's" : "run's";
  if (threshold === initialThreshold) {
    return `This is the ${owner} threshold. A higher one groups fewer rows.`;
  }
  const formatDelta = (delta, noun) =>
    delta
      ? formatCount(Math.abs(delta), `${delta > 0 ? "more" : "fewer"} ${noun}`)
      : `as many ${noun}s`;
  const deltas = [
    formatDelta(groups.length - state.initialGrouping.groups.length, "group"),
    formatDelta(duplicateNodes.size - state.initialGrouping.duplicateNodes.size, "duplicate"),
  ];
  const minScore = formatScore(minMergeLevel);
  const warning =
    threshold < Math.min(Number(minScore), initialThreshold)
      ? ` This page has no pairs below ${minScore}; a run may find more.`
      : "";
  return `Against the ${owner} ${initialThreshold}: ${deltas.join(", ")}.${warning}`;
}

/** Recomputes the groups at `threshold` with `labels`, and updates the page. */
function regroup(threshold, options) {
  const grouping = (state.grouping = computeGrouping(labels, threshold));
  elements.thresholdSlider.value = threshold;
  // Assigning an equal value would discard a trailing zero, as in "0.50", during typing.
  if (elements.thresholdInput.valueAsNumber !== threshold) {
    elements.thresholdInput.value = threshold;
  }
  elements.thresholdInput.ariaInvalid = false;
  const duplicateCount = grouping.duplicateNodes.size;
  const counts = hasCollection
    ? [
        formatCount(inputCount, "new question"),
        `${formatInteger(duplicateCount)} already in ${collectionName}`,
        `${formatInteger(inputCount - duplicateCount)} with no match`,
      ]
    : [
        formatCount(inputCount, "row"),
        formatCount(grouping.groups.length, "group"),
        formatCount(duplicateCount, "duplicate"),
      ];
  elements.summary.textContent = counts.join(" · ");
  elements.thresholdEffect.textContent = formatThresholdEffect(grouping);
  const command = isServed ? "qdup collection groups DIR " : "";
  elements.thresholdOption.textContent = `${command}--threshold ${threshold}`;
  elements.rerunHint.hidden = elements.resetButton.disabled = threshold === initialThreshold;
  elements.saveButton.disabled = !labels.size;
  elements.storageWarning.hidden = isStorageAvailable;
  updateCards(options);
}

elements.thresholdSlider.oninput = ({ target }) => regroup(target.valueAsNumber);
elements.thresholdInput.oninput = ({ target }) => {
  const threshold = target.valueAsNumber;
  if (threshold > 0 && threshold <= 1) regroup(threshold);
  else target.ariaInvalid = true;
};
elements.thresholdInput.onblur = ({ target }) => {
  target.value = state.grouping.threshold;
  target.ariaInvalid = false;
};
elements.resetButton.onclick = () => regroup(initialThreshold);
for (const tab of elements.viewTabs.children) {
  tab.hidden = tab.value === "unmatched" && !hasCollection;
  tab.onclick = () => {
    state.viewName = tab.value;
    updateCards();
  };
}
// Builds the search index before the first keystroke.
elements.searchInput.onfocus = () => setTimeout(getSearchIndex);
elements.searchInput.oninput = () => updateCards();
elements.sortOrder.onchange = ({ target }) => {
  state.sortOrder = target.value;
  updateCards();
};
elements.previousButton.onclick = () => navigateToPage(state.pageIndex - 1);
elements.nextButton.onclick = () => navigateToPage(state.pageIndex + 1);
elements.pageInput.onchange = ({ target }) =>
  navigateToPage(Math.trunc(target.valueAsNumber || state.pageIndex + 1) - 1);
elements.saveButton.onclick = () => downloadLabels(labels);
elements.downloadButton.onclick = () => downloadRows(state.grouping);
// A card's head sticks below the bar, whose height depends on the viewport's width.
new ResizeObserver(() =>
  document.documentElement.style.setProperty("--bar-height", `${elements.stickyBar.offsetHeight}px`),
).observe(elements.stickyBar);

document.title = `Duplicates in ${reportTitle}`;
elements.heading.append(" in ", createElement("bdi", {}, reportTitle));
const minSliderValue = formatScore(Math.min(minMergeLevel, initialThreshold));
elements.thresholdSlider.min = Math.max(0.01, minSliderValue);
elements.thresholdPanel.hidden = !merges.length;
if (isServed) {
  elements.labelHint.textContent = "Each mark is saved to the collection at once.";
  elements.saveButton.textContent = "Export labels";
} else {
  loadStoredLabels();
}
elements.settingPanels.hidden = elements.reviewSection.hidden = false;
regroup(initialThreshold);
