// The review data, as `format_payload` in review_page.py writes it. A node is an index into `texts`:
// the input's rows, then the collection's, then the labelled texts that are in neither.

const {
  title: reportTitle,
  threshold: initialThreshold,
  formulaPattern,
  texts,
  ids,
  inputCount,
  collectionName,
  collectionRowNumbers,
  groupNumbers,
  merges,
  scoredPairs,
  representatives,
  labels: initialLabels,
} = embeddedReview ?? (await fetchReview());

const rowCount = texts.length;
const hasCollection = collectionName !== null;
const isCollectionNode = (node) => node >= inputCount && node < rowCount;
const getRowNumber = (node) =>
  node < inputCount ? node + 1 : collectionRowNumbers[node - inputCount];
const getPairKey = (nodeA, nodeB) => `${Math.min(nodeA, nodeB)},${Math.max(nodeA, nodeB)}`;
const parsePairKey = (pairKey) => pairKey.split(",").map(Number);
const pairScores = new Map(
  scoredPairs.map(([nodeA, nodeB, score]) => [getPairKey(nodeA, nodeB), score]),
);

/** Returns the parts of the location of `node`, such as ["faq.csv", "row 12", "id A7"]. */
function getLocationParts(node) {
  if (node >= rowCount) return ["not in this report"];
  const row = !isServed && `row ${getRowNumber(node)}`;
  return [isCollectionNode(node) && collectionName, row, ids[node] && `id ${ids[node]}`].filter(Boolean);
}

/** Returns the key by which a label identifies `text`, as `get_label_key` does in Python. */
function getLabelKey(text) {
  return text
    .replace(/[\u00ad\u200b\u2060\ufeff\ud800-\udfff]/gu, "")
    .normalize("NFC")
    .replace(/[‘’]/g, "'")
    .replace(/[“”]/g, '"')
    .replace(/[\s\x1c-\x1f\x85]+/g, " ")
    .trim();
}

const labelKeys = texts.map(getLabelKey);
const nodesByLabelKey = Map.groupBy(texts.keys(), (node) => labelKeys[node]);
// A label refers to the first node with its key, and binds all of them.
const getCanonicalNode = (node) => nodesByLabelKey.get(labelKeys[node])[0];

/** Returns the canonical node of `text`, which is appended if no node has its key. */
function findOrCreateNode(text) {
  const key = getLabelKey(text);
  if (!nodesByLabelKey.has(key)) {
    nodesByLabelKey.set(key, [texts.length]);
    texts.push(text);
    labelKeys.push(key);
  }
  return nodesByLabelKey.get(key)[0];
}
