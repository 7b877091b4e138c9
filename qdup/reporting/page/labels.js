// The user's labels, which persist in the served collection or else in localStorage.
// A change is [pair key, label], and a null label removes one.

const STORAGE_KEY = "qdup-labels";
const MAX_QUOTED_LENGTH = 40; // characters

const getLabelPairKey = (nodeA, nodeB) => getPairKey(getCanonicalNode(nodeA), getCanonicalNode(nodeB));
const convertToChange = ([textA, textB, label]) => [
  getPairKey(findOrCreateNode(textA), findOrCreateNode(textB)),
  label,
];
const runLabels = new Map(initialLabels.map(convertToChange));
let labels = runLabels; // pair key of canonical nodes -> SAME or DIFFERENT, oldest first
let isStorageAvailable = true;

/** Returns a 64-bit hash of the key of `node`. Local files may share one localStorage. */
function hashNode(node) {
  let [high, low] = [0x811c9dc5, 0x9e3779b9];
  for (let index = 0, key = labelKeys[node]; index < key.length; index++) {
    high = Math.imul(high ^ key.charCodeAt(index), 0x01000193);
    low = Math.imul(low ^ (low >>> 15) ^ high, 0x85ebca6b);
  }
  return `${(high >>> 0).toString(36)}.${(low >>> 0).toString(36)}`;
}

/** Returns a copy of `baseLabels` with `changes`. */
function applyChanges(baseLabels, changes) {
  const result = new Map(baseLabels);
  for (const [pairKey, label] of changes) {
    result.delete(pairKey);
    if (label !== null) result.set(pairKey, label);
  }
  return result;
}

/** Returns every report's changes: a map from two hashes to [label, the run's label then]. */
function readStoredChanges() {
  try {
    return new Map(JSON.parse(localStorage.getItem(STORAGE_KEY)));
  } catch {
    isStorageAvailable = false;
    return new Map();
  }
}

/** Sets `labels` to the run's labels with the stored changes to pairs of this report's texts. */
function loadStoredLabels() {
  const storedChanges = readStoredChanges();
  const nodesByHash = new Map(
    storedChanges.size ? nodesByLabelKey.values().map(([node]) => [hashNode(node), node]) : [],
  );
  const changes = [...storedChanges].flatMap(([hashes, [label, previousRunLabel]]) => {
    const nodes = hashes.split(",").map((hash) => nodesByHash.get(hash));
    if (nodes.includes(undefined)) return [];
    const pairKey = getPairKey(...nodes);
    // A label that was passed to the run after the change is the more recent.
    const isSuperseded = runLabels.has(pairKey) && runLabels.get(pairKey) !== previousRunLabel;
    return isSuperseded ? [] : [[pairKey, label]];
  });
  labels = applyChanges(runLabels, changes);
}

/** Adds `changes` to localStorage. */
function storeChanges(changes) {
  const hashedChanges = changes.map(([pairKey, label]) => [
    parsePairKey(pairKey).map(hashNode).sort().join(),
    [label, runLabels.get(pairKey) ?? null],
  ]);
  try {
    const storedChanges = applyChanges(readStoredChanges(), hashedChanges);
    localStorage.setItem(STORAGE_KEY, JSON.stringify([...storedChanges]));
    isStorageAvailable = true;
  } catch {
    isStorageAvailable = false;
  }
}

/** Returns a short name for `node`: its location, or else the start of its text. */
function formatNodeName(node) {
  if (node < rowCount) return getLocationParts(node).join(", ");
  return `“${truncateText(labelKeys[node], MAX_QUOTED_LENGTH)}”`;
}

/** Returns a description of the labels along `chain`, a result of `findContradiction`. */
function formatContradiction(chain) {
  const names = chain.map(formatNodeName);
  if (names.length === 1) return `${names[0]} would be Different from its own text`;
  const sameLinks = names.slice(1).map((name, index) => `${names[index]} = ${name}`);
  return `these marks contradict each other: ${sameLinks.join("; ")}; ${names[0]} ≠ ${names.at(-1)}`;
}

/** Persists and applies `changes`, and returns their inverse. Throws an Error on contradiction. */
async function commitChanges(changes) {
  const newLabels = applyChanges(labels, changes);
  const chain = findContradiction(newLabels);
  // Removals are always allowed, since marks from two reports may contradict each other.
  if (chain && changes.some(([, label]) => label !== null)) {
    throw new Error(formatContradiction(chain));
  }
  if (isServed) {
    const body = changes.map(([pairKey, label]) => {
      const [question1, question2] = parsePairKey(pairKey).map((node) => texts[node]);
      return { question1, question2, label };
    });
    await sendRequest("PATCH", "labels", body);
  } else {
    storeChanges(changes);
  }
  const inverseChanges = changes.map(([pairKey]) => [pairKey, labels.get(pairKey) ?? null]);
  labels = newLabels;
  return inverseChanges;
}
