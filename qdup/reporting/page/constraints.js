// Labels as must-link and cannot-link constraints. This mirrors qdup/clustering/constraints.py.

const [DIFFERENT, SAME] = [0, 1];

/** A union-find structure over the integers below `size`. A set's root is its lowest member. */
class DisjointSet {
  constructor(size) {
    this.parents = Int32Array.from({ length: size }, (_, index) => index);
  }

  find(index) {
    const { parents } = this;
    while (parents[index] !== index) index = parents[index] = parents[parents[index]];
    return index;
  }

  merge(indexA, indexB) {
    const [rootA, rootB] = [this.find(indexA), this.find(indexB)];
    this.parents[Math.max(rootA, rootB)] = Math.min(rootA, rootB);
  }
}

/** Returns the pairs of nodes to which `labels` assigns `label`. */
function getLabelledPairs(labels, label) {
  return [...labels].filter((entry) => entry[1] === label).map(([key]) => parsePairKey(key));
}

/** Returns the components of canonical nodes that `labels` connects by Same. */
function computeSameComponents(labels) {
  const components = new DisjointSet(texts.length);
  for (const pair of getLabelledPairs(labels, SAME)) components.merge(...pair);
  return components;
}

/** Returns a chain of nodes that `labels` connects by Same, and whose ends are Different. */
function findContradiction(labels) {
  const components = computeSameComponents(labels);
  const ends = getLabelledPairs(labels, DIFFERENT).find(
    ([nodeA, nodeB]) => components.find(nodeA) === components.find(nodeB),
  );
  if (!ends) return null;
  const edges = getLabelledPairs(labels, SAME).flatMap((pair) => [pair, pair.toReversed()]);
  const edgesByNode = Map.groupBy(edges, ([node]) => node);
  const paths = new Map([[ends[0], [ends[0]]]]); // a breadth-first search
  for (const [node, path] of paths) {
    if (node === ends[1]) return path;
    for (const [, neighbour] of edgesByNode.get(node)) {
      if (!paths.has(neighbour)) paths.set(neighbour, [...path, neighbour]);
    }
  }
}

/** Returns the merges that Same implies, for the `nodes` of one component, in ascending order. */
function getRequiredMerges(nodes) {
  const collectionNodes = nodes.filter(isCollectionNode);
  return nodes
    .filter((node) => node < inputCount)
    .map((node) => {
      const hasOtherId = (anchor) => !ids[node] || ids[anchor] !== ids[node];
      return [node, collectionNodes.length ? collectionNodes.find(hasOtherId) : nodes[0], 1];
    })
    .filter(([, anchor]) => anchor !== undefined);
}

/**
 * Runs Kruskal's algorithm on the merges that Same implies, then on those that reach `threshold`.
 * Skips a merge that would connect a Different pair or two collection rows.
 * Returns the `forest` of accepted merges, its `clusters`, and the predicate `canMerge`.
 */
function applyConstraints(labels, threshold) {
  const components = computeSameComponents(labels);
  const labelledNodes = [...new Set([...labels.keys()].flatMap(parsePairKey))]
    .flatMap((node) => nodesByLabelKey.get(labelKeys[node]))
    .sort((nodeA, nodeB) => nodeA - nodeB);
  const getComponent = (node) => components.find(getCanonicalNode(node));
  const conflictPairs = getLabelledPairs(labels, DIFFERENT).map((pair) => pair.map(getComponent));
  const conflictsByComponent = Map.groupBy(
    conflictPairs.flatMap((pair) => [pair, pair.toReversed()]),
    ([component]) => component,
  );

  const clusters = new DisjointSet(texts.length);
  // Both are keyed by a cluster's root.
  const componentSets = new Map(labelledNodes.map((node) => [node, new Set([getComponent(node)])]));
  const hasCollectionNode = texts.map((_, node) => isCollectionNode(node));
  const canMerge = (nodeA, nodeB) => {
    const [rootA, rootB] = [clusters.find(nodeA), clusters.find(nodeB)];
    if (rootA === rootB || (hasCollectionNode[rootA] && hasCollectionNode[rootB])) return false;
    const [setA, setB] = [componentSets.get(rootA), componentSets.get(rootB)];
    const hasConflict = (component) =>
      conflictsByComponent.get(component)?.some(([, other]) => setB.has(other));
    return !(setA && setB && setA.values().some(hasConflict));
  };
  const forest = [];
  const requiredMerges = [...Map.groupBy(labelledNodes, getComponent).values()].flatMap(getRequiredMerges);
  for (const [nodeA, nodeB, level] of requiredMerges.concat(merges)) {
    if (level < threshold) break;
    if (!canMerge(nodeA, nodeB)) continue;
    const [root, otherRoot] = [nodeA, nodeB].map((node) => clusters.find(node)).sort((a, b) => a - b);
    const [set, otherSet] = [componentSets.get(root), componentSets.get(otherRoot)];
    if (otherSet) componentSets.set(root, set?.union(otherSet) ?? otherSet);
    hasCollectionNode[root] ||= hasCollectionNode[otherRoot];
    clusters.merge(root, otherRoot);
    forest.push([nodeA, nodeB, level]);
  }
  return { forest, clusters, canMerge, getComponent };
}
