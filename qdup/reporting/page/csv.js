// Reads and writes the page's CSV files: labels, and every row with its group.

const FORMULA_PREFIX = new RegExp(formulaPattern);
const ESCAPED_FORMULA_PREFIX = new RegExp(formulaPattern.replace("^", "^'"));
const DOWNLOAD_URL_LIFETIME_MS = 60_000;
const LABEL_COLUMN_PATTERNS = [/^question ?1$/i, /^question ?2$/i, /^(label|is_duplicate)$/i];
const LABEL_VALUE_PATTERNS = [/^(0([.,]0*)?|false|no|different)$/i, /^(1([.,]0*)?|true|yes|same)$/i];

/** Downloads `rows`, which are arrays of strings and numbers, as the CSV file `fileName`. */
function downloadCsv(fileName, header, rows) {
  const formatCell = (cell) =>
    typeof cell === "string"
      ? `"${cell.replace(FORMULA_PREFIX, "'$1").replaceAll('"', '""')}"`
      : cell;
  const lines = rows.map((row) => `${row.map(formatCell)}\n`);
  // Excel requires the byte order mark to detect UTF-8.
  const blob = new Blob([`\ufeff${header}\n`, ...lines], { type: "text/csv" });
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_URL_LIFETIME_MS);
}

/** Downloads `labels` in the format of `--labels`. */
function downloadLabels(labels) {
  const rows = [...labels].map(([pairKey, label]) => [
    ...parsePairKey(pairKey).map((node) => texts[node]),
    label,
  ]);
  downloadCsv("labels.csv", ["question1", "question2", "label"], rows);
}

/** Returns a map from group id to number. A served collection's groups keep their numbers. */
function assignGroupNumbers(nodesByGroupId) {
  const unusedNumbers = new Set(groupNumbers);
  let maxNumber = groupNumbers.reduce((max, number) => Math.max(max, number), 0);
  const entries = [...nodesByGroupId];
  if (isServed) entries.sort(([, nodesA], [, nodesB]) => nodesB.length - nodesA.length);
  return new Map(
    entries.map(([groupId, [node]]) => [
      groupId,
      unusedNumbers.delete(groupNumbers[node]) ? groupNumbers[node] : ++maxNumber,
    ]),
  );
}

/** Downloads every input row with its group in `grouping`. */
function downloadRows({ groups, groupIds, duplicateNodes }) {
  const nodes = Array.from({ length: inputCount }, (_, node) => node);
  const nodesByGroupId = Map.groupBy(nodes, (node) => groupIds[node]);
  const numbers = assignGroupNumbers(nodesByGroupId);
  const heads = new Map(groups.map(({ head }) => [groupIds[head], head]));
  const readHead = (getValue) => (node) =>
    duplicateNodes.has(node) ? getValue(heads.get(groupIds[node])) : null;
  const hasIds = ids.some(Boolean);
  const columns = Object.entries({
    row: !isServed && getRowNumber,
    id: hasIds && ((node) => ids[node]),
    question: (node) => texts[node],
    group: (node) => numbers.get(groupIds[node]),
    group_size: (node) => nodesByGroupId.get(groupIds[node]).length,
    duplicate_of: !isServed && readHead(getRowNumber),
    duplicate_of_id: hasIds && readHead((head) => ids[head]),
    match: hasCollection && readHead((head) => texts[head]),
  }).filter(([, getValue]) => getValue);
  const rows = nodes.map((node) => columns.map(([, getValue]) => getValue(node)));
  downloadCsv("groups.csv", columns.map(([name]) => name), rows);
}

/** Decodes `bytes` as UTF-16 with a byte order mark, else UTF-8, else Windows-1252. */
function decodeText(bytes) {
  const encoding = { 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}

/** Returns the rows of `text`, whose delimiter is its first comma, semicolon or tab. */
function parseCsv(text) {
  const delimiter = text.match(/[,;\t]/)?.[0] ?? ",";
  const quotedCell = '"([^"]*(?:""[^"]*)*)"';
  const cell = `(?:${quotedCell}|([^${delimiter}\r\n]*))(${delimiter}|\r\n?|\n|$)`;
  const rows = [[]];
  for (const [, quoted, unquoted, terminator] of text.matchAll(new RegExp(cell, "gy"))) {
    rows.at(-1).push(quoted?.replaceAll('""', '"') ?? unquoted);
    if (terminator !== delimiter) rows.push([]);
  }
  return rows;
}

/** Returns the [text, text, label] rows of a labels file. Throws an Error that names a bad row. */
async function readLabelFile(file) {
  const [header, ...rows] = parseCsv(decodeText(new Uint8Array(await file.arrayBuffer())));
  const indices = LABEL_COLUMN_PATTERNS.map((pattern) =>
    header.findIndex((name) => pattern.test(name.trim())),
  );
  if (indices.includes(-1)) throw new Error("its header must name question1, question2 and label");
  return rows.flatMap((row, rowIndex) => {
    const [textA, textB, value] = indices.map((index) =>
      (row[index] ?? "").replace(ESCAPED_FORMULA_PREFIX, "$1"),
    );
    if (!getLabelKey(textA) || !getLabelKey(textB)) return [];
    const label = LABEL_VALUE_PATTERNS.findIndex((pattern) => pattern.test(value.trim()));
    if (label >= 0) return [[textA, textB, label]];
    throw new Error(`row ${rowIndex + 2} has the label "${truncateText(value, 40)}"; write 1 or 0`);
  });
}
