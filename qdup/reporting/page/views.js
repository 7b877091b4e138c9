// The page's views. Each lists cards: a `head` node, and the `members` that are compared with it.

const GROUP_COMPARATORS = {
  score: (groupA, groupB) => groupA.minScore - groupB.minScore,
  size: (groupA, groupB) => groupB.members.length - groupA.members.length,
  file: () => 0,
};

const createPairCard = ([head, member]) => ({ head, members: [member] });

/** Returns the heading and the hint for a grouping without groups. */
function getNoGroupsMessage({ threshold }) {
  if (!merges.length) {
    const hint = "If you expected some, check the column that was read, or try a lower --threshold.";
    return ["No duplicates found", `No two rows are close enough to group. ${hint}`];
  }
  const maxLevel = merges[0][2];
  const hint = `Lower the threshold to ${formatScore(maxLevel)} to see the closest pair.`;
  return ["No duplicates at this threshold", maxLevel < threshold ? hint : "Your marks separate them."];
}

const VIEWS = {
  groups: {
    noun: "group",
    listCards: ({ groups }) => groups,
    getEmptyMessage: getNoGroupsMessage,
  },
  missed: {
    noun: "pair",
    listCards: ({ missedPairs }) => missedPairs.map(createPairCard),
    getEmptyMessage: () => ["No likely missed pairs", "No unmarked pair of groups is similar."],
  },
  unmatched: {
    noun: "new question",
    listCards({ duplicateNodes, missedPairs }) {
      if (!hasCollection) return [];
      const closestNodes = new Map(missedPairs.toReversed()); // an input node is first in its pair
      return Array.from({ length: inputCount }, (_, node) => node)
        .filter((node) => !duplicateNodes.has(node))
        .map((head) => ({ head, members: closestNodes.has(head) ? [closestNodes.get(head)] : [] }));
    },
    getEmptyMessage: () => ["Every new question has a match", "They are listed under Groups."],
  },
  marks: {
    noun: "mark",
    listCards: () => [...labels.keys()].reverse().map(parsePairKey).map(createPairCard),
    getEmptyMessage: () => ["No marks yet", "Mark a pair Same or Different, or load labels.csv."],
  },
};
