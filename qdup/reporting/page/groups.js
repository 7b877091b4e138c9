// Computes the groups, and the pairs that they may have missed, at any threshold and labels.

/** Sets each entry of `pathLevels` in the tree of `startNode` to the lowest level on its path. */
function computePathLevels(startNode, edgesByNode, pathLevels) {
  const queue = [startNode];
  pathLevels[startNode] = 1;
  for (const node of queue) {
    for (const [, neighbour, level] of edgesByNode.get(node)) {
      if (pathLevels[neighbour]) continue;
      pathLevels[neighbour] = Math.min(pathLevels[node], level);
      queue.push(neighbour);
    }
  }
}

/** Returns the collection's node among `nodes`, or else the one that represents most of them. */
function selectRepresentative(nodes) {
  const voteCounts = new Map(nodes.map((node) => [node, isCollectionNode(node) ? Infinity : 0]));
  for (const node of nodes) {
    const candidate = representatives[node];
    if (voteCounts.has(candidate)) voteCounts.set(candidate, voteCounts.get(candidate) + 1);
  }
  return nodes.reduce((best, node) => (voteCounts.get(node) > voteCounts.get(best) ? node : best));
}

/** Returns the highest-scoring pair between each two groups that may merge, best first. */
function findMissedPairs(clusters, canMerge) {
  const clusterPairKeys = new Set();
  return scoredPairs.filter(([nodeA, nodeB]) => {
    const key = getPairKey(clusters.find(nodeA), clusters.find(nodeB));
    return canMerge(nodeA, nodeB) && !clusterPairKeys.has(key) && clusterPairKeys.add(key);
  });
}

/** Returns the grouping, whose `groups` are in file order and omit singletons. */
function computeGrouping(labels, threshold) {
  const { forest, clusters, canMerge, getComponent } = applyConstraints(labels, threshold);
  const edgesByNode = Map.groupBy(
    forest.flatMap(([nodeA, nodeB, level]) => [
      [nodeA, nodeB, level],
      [nodeB, nodeA, level],
    ]),
    ([node]) => node,
  );
  const groupIds = texts.map((_, node) => clusters.find(node)); // a group's id is its first node
  const pathLevels = new Float64Array(texts.length);
  const getDisplayScore = (node, head) => pairScores.get(getPairKey(node, head)) ?? pathLevels[node];
  const groupedNodes = texts.keys().filter((node) => edgesByNode.has(node));
  const groups = [...Map.groupBy(groupedNodes, (node) => groupIds[node]).values()].map((nodes) => {
    const head = selectRepresentative(nodes);
    computePathLevels(head, edgesByNode, pathLevels);
    const members = nodes.filter((node) => node !== head);
    const minScore = members.reduce((min, node) => Math.min(min, getDisplayScore(node, head)), 1);
    return { head, members, minScore };
  });
  const matchedGroups = groups.filter(({ head }) => !hasCollection || isCollectionNode(head));
  return {
    threshold,
    groups,
    groupIds,
    duplicateNodes: new Set(matchedGroups.flatMap(({ members }) => members)),
    missedPairs: findMissedPairs(clusters, canMerge),
    getDisplayScore,
    isSameByLabels: (nodeA, nodeB) => getComponent(nodeA) === getComponent(nodeB),
  };
}
