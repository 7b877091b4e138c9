// Search that ignores case, diacritics and the curl of quotes.

// Latin, Hebrew and Arabic diacritics. Indic vowel signs are significant, so they are excluded.
const DIACRITICS = /[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f]/g;
const STROKED_LETTER_BASES = { Ø: "O", Ł: "L", Đ: "D", Ħ: "H" }; // NFKD doesn't decompose these

// The final conversion to upper case makes ß equal ss, and ς equal σ.
const foldCase = (text) => text.normalize("NFKD").toLowerCase().toUpperCase();
const normalizeForSearch = (text) =>
  foldCase(text)
    .replace(DIACRITICS, "")
    .replace(/[ØŁĐĦ]/g, (letter) => STROKED_LETTER_BASES[letter])
    .replace(/[‘’‚‛ʼ]/g, "'")
    .replace(/[“”„‟«»]/g, '"');

const searchIndex = [];

/** Returns each node's normalized text, locations and id, which are computed on first use. */
function getSearchIndex() {
  for (let node = searchIndex.length; node < texts.length; node++) {
    searchIndex.push([texts[node], ids[node] ?? "", ...getLocationParts(node)].map(normalizeForSearch));
  }
  return searchIndex;
}

/**
 * Returns the `terms` of `query`, and by node whether its text contains them all or its id or
 * location is `query` (`isMatch`). Returns null if `query` is blank.
 */
function searchNodes(query) {
  const terms = normalizeForSearch(query).match(/\S+/g);
  if (!terms) return null;
  const phrase = terms.join(" ");
  const isMatch = getSearchIndex().map(
    ([text, ...names]) => terms.every((term) => text.includes(term)) || names.includes(phrase),
  );
  return { terms, isMatch };
}

/** Returns the { start, end } offsets in `text` of each occurrence of the normalized `terms`. */
function findTermSpans(text, terms) {
  let [normalizedText, offset] = ["", 0];
  const [starts, ends] = [[], []]; // by index into `normalizedText`
  for (const character of text) {
    const normalizedCharacter = normalizeForSearch(character);
    normalizedText += normalizedCharacter;
    if (!normalizedCharacter && ends.length) ends[ends.length - 1] += character.length;
    for (let index = 0; index < normalizedCharacter.length; index++) {
      starts.push(offset);
      ends.push(offset + character.length);
    }
    offset += character.length;
  }
  return terms.flatMap((term) =>
    [...normalizedText.matchAll(new RegExp(RegExp.escape(term), "g"))].map(({ index }) => ({
      start: starts[index],
      end: ends[index + term.length - 1],
    })),
  );
}
