// Renders cards as DOM elements.

const INITIAL_MEMBER_COUNT = 5;
const MEMBERS_PER_EXPANSION = 100;
const MAX_COLLAPSED_LENGTH = 320; // characters
const MAX_COLLAPSED_LINES = 5;
const MAX_DELETED_TEXT_LENGTH = 120; // characters

/** Returns `text` as strings and mark elements. A span is { start, end, className }. */
function highlightSpans(text, spans) {
  const boundaries = spans
    .flatMap(({ start, end, className }) => [
      [start, className, 1],
      [end, className, -1],
    ])
    .filter(([offset]) => offset < text.length)
    .sort(([offsetA], [offsetB]) => offsetA - offsetB);
  const depths = { changed: 0, moved: 0, hit: 0 };
  const fragment = new DocumentFragment();
  let start = 0;
  for (const [end, className, delta] of [...boundaries, [text.length, "hit", 0]]) {
    const classNames = Object.keys(depths).filter((name) => depths[name]).join(" ");
    const segment = text.slice(start, end);
    if (segment) {
      fragment.append(classNames ? createElement("mark", { class: classNames }, segment) : segment);
    }
    depths[className] += delta;
    start = end;
  }
  return fragment;
}

/** Returns the text of `node` with `changedWords` and search hits marked, and any expand button. */
function renderText({ search }, node, changedWords = []) {
  const text = texts[node];
  const hits = search?.isMatch[node] ? findTermSpans(text, search.terms) : [];
  const spans = [
    ...mergeAdjacentWords(text, changedWords).map((span) => ({
      ...span,
      className: span.isMoved ? "moved" : "changed",
    })),
    ...hits.map((span) => ({ ...span, className: "hit" })),
  ];
  const paragraph = createElement("p", { class: "text", dir: "auto" });
  const renderPrefix = (length) => {
    paragraph.replaceChildren(highlightSpans(text.slice(0, length), spans));
    if (length < text.length) paragraph.append("…");
  };
  const collapsedLines = truncateText(text, MAX_COLLAPSED_LENGTH).split("\n", MAX_COLLAPSED_LINES);
  const collapsedLength = collapsedLines.join("\n").length;
  if (collapsedLength >= text.trimEnd().length) {
    renderPrefix(text.length);
    return [paragraph];
  }

  const hiddenWordCount = [...changedWords, ...hits].filter(({ end }) => end > collapsedLength).length;
  const expandCaption = hiddenWordCount
    ? `Show all, with ${formatCount(hiddenWordCount, "more marked word")}`
    : "Show all";
  const button = createElement("button", { class: "expand" });
  const setExpanded = (isExpanded) => {
    renderPrefix(isExpanded ? text.length : collapsedLength);
    button.textContent = isExpanded ? "Show less" : expandCaption;
    button.ariaExpanded = isExpanded;
    button.onclick = () => setExpanded(!isExpanded);
  };
  setExpanded(false);
  return [paragraph, button];
}

/** Returns a paragraph that lists the `deletedWords` of `text`, or null if there are none. */
function renderDeletedWords(text, deletedWords) {
  if (!deletedWords.length) return null;
  const paragraph = createElement("p", { class: "deleted-words note" }, "lacks ");
  let remainingLength = MAX_DELETED_TEXT_LENGTH;
  for (const { start, end } of mergeAdjacentWords(text, deletedWords)) {
    if (remainingLength < MAX_DELETED_TEXT_LENGTH) paragraph.append(", ");
    const phrase = truncateText(text.slice(start, end), remainingLength);
    paragraph.append(createElement("bdi", {}, phrase));
    remainingLength -= end - start;
    if (remainingLength <= 0) {
      paragraph.append(`… (${formatCount(deletedWords.length, "word")})`);
      break;
    }
  }
  return paragraph;
}

/** Returns the list item for `node`. `content` and `actions` are arrays of elements. */
function renderRow({ search }, node, { className, content, actions, badge }) {
  const locations = getLocationParts(node).map((part) => createElement("bdi", {}, part));
  const newBadge = hasCollection && node < inputCount && createElement("span", { class: "badge new" }, "new");
  return createElement(
    "li",
    { class: `row ${className}${search?.isMatch[node] ? " search-match" : ""}`, "data-node": node },
    createElement("div", { class: "row-header note" }, ...locations, newBadge, badge),
    createElement("div", { class: "row-content" }, ...content),
    createElement("div", { class: "row-actions" }, ...actions),
  );
}

/** Returns the score of `node` against `head`, or how they are linked; null if they aren't. */
function renderScore({ grouping, viewName }, node, head) {
  const score = pairScores.get(getPairKey(node, head));
  if (score !== undefined) {
    const className = score < grouping.threshold ? "score below-threshold" : "score";
    return createElement("span", { class: className }, formatScore(score));
  }
  if (viewName !== "groups") return null;
  const isMarked = grouping.isSameByLabels(node, head) && labelKeys[node] !== labelKeys[head];
  const link = isMarked ? "by marks" : `at ${formatScore(grouping.getDisplayScore(node, head))}`;
  return createElement("span", { class: "score indirect" }, `joined ${link}`);
}

/** Returns the button that toggles `label` for the pair of `node` and `head`. */
function renderLabelButton(node, head, label) {
  const isPressed = labels.get(getLabelPairKey(node, head)) === label;
  const attributes = { class: "label", value: label, "aria-pressed": isPressed };
  const button = createElement("button", attributes, label === SAME ? "Same" : "Different");
  button.disabled = labelKeys[node] === labelKeys[head] || !labelKeys[node] || !labelKeys[head];
  if (button.disabled) button.title = "A mark needs two different texts";
  return button;
}

/** Returns the row for `node`: its diff against `head`, its score and its label buttons. */
function renderMember(state, node, head, headWords) {
  const { changedWords, deletedWords } = diffWords(headWords, tokenizeText(texts[node]));
  const { groupIds } = state.initialGrouping;
  const isAdded = state.viewName === "groups" && groupIds[node] !== groupIds[head];
  const badgeAttributes = { class: "badge added", title: "Not in this group in the run" };
  const row = renderRow(state, node, {
    className: "member",
    content: [...renderText(state, node, changedWords), renderDeletedWords(texts[head], deletedWords)],
    actions: [
      renderScore(state, node, head),
      renderLabelButton(node, head, SAME),
      renderLabelButton(node, head, DIFFERENT),
      state.viewName === "marks" && createElement("button", { class: "label" }, "Undo"),
    ],
    badge: isAdded && createElement("span", badgeAttributes, "added"),
  });
  row.tabIndex = -1;
  row.dataset.head = head;
  return row;
}

/** Returns the article for a card. `state.expandedCounts` retains its length across renders. */
function renderCard(state, { head, members }) {
  const { grouping, search, sortOrder, viewName, expandedCounts } = state;
  const getSortKey = (node) => (sortOrder === "file" ? 0 : grouping.getDisplayScore(node, head));
  // Search matches are sorted first, so that they are visible in a collapsed group.
  const hiddenMembers = members.toSorted(
    (nodeA, nodeB) =>
      (search && search.isMatch[nodeB] - search.isMatch[nodeA]) ||
      getSortKey(nodeA) - getSortKey(nodeB),
  );
  const headWords = tokenizeText(texts[head]);
  const size = hasCollection
    ? formatCount(members.length + (head < inputCount), "new question")
    : formatCount(members.length + 1, "row");
  const headRow = renderRow(state, head, {
    className: "representative",
    content: renderText(state, head),
    actions: [viewName === "groups" && createElement("span", { class: "note" }, size)],
  });
  const list = createElement("ul", {}, headRow);
  const expandButton = createElement("button", { class: "expand" });
  const appendMembers = (count) => {
    const rows = hiddenMembers
      .splice(0, count)
      .map((node) => renderMember(state, node, head, headWords));
    list.append(...rows);
    expandButton.hidden = !hiddenMembers.length;
    expandButton.textContent =
      hiddenMembers.length > MEMBERS_PER_EXPANSION
        ? `Show ${MEMBERS_PER_EXPANSION} more of ${formatInteger(hiddenMembers.length)}`
        : `Show ${hiddenMembers.length} more`;
    return rows;
  };
  expandButton.onclick = () => {
    appendMembers(MEMBERS_PER_EXPANSION)[0].focus();
    expandedCounts.set(head, members.length - hiddenMembers.length);
  };
  appendMembers(expandedCounts.get(head) ?? INITIAL_MEMBER_COUNT);
  const name = truncateText(texts[head], MAX_DELETED_TEXT_LENGTH);
  return createElement("article", { "aria-label": name }, list, expandButton);
}
