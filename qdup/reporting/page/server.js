// The client of `qdup serve`, and search as you type. A page with embedded data doesn't use it.

const TOKEN_STORAGE_KEY = "qdup-token";
const QUERY_DEBOUNCE_MS = 80;
const MAX_RESULT_LENGTH = 320; // characters

const embeddedReview = JSON.parse(elements.data.textContent);
const isServed = embeddedReview === null;

/** Sends `body` as JSON, and returns the parsed response. Throws an Error with a `status`. */
async function sendRequest(method, path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  const token = sessionStorage.getItem(TOKEN_STORAGE_KEY);
  if (token) headers.Authorization = `Bearer ${token}`;
  const response = await fetch(path, { method, headers, body: JSON.stringify(body), signal });
  const result = await response.json().catch(() => null);
  if (response.ok) return result;
  const detail = result?.detail?.[0]?.msg ?? result?.detail ?? `HTTP status ${response.status}`;
  throw Object.assign(new Error(detail), { status: response.status });
}

/** Prompts for the token until the server accepts a request. */
async function authenticate() {
  while (true) {
    try {
      await sendRequest("GET", "collection");
      elements.tokenForm.hidden = true;
      return;
    } catch (error) {
      if (error.status !== 401) throw error;
    }
    if (!elements.tokenForm.hidden) elements.tokenHint.textContent = "That token was rejected.";
    elements.summary.textContent = "This server requires a token.";
    elements.tokenForm.hidden = false;
    await new Promise((resolve) => {
      elements.tokenForm.onsubmit = (event) => resolve(event.preventDefault());
    });
    sessionStorage.setItem(TOKEN_STORAGE_KEY, elements.tokenInput.value);
  }
}

/** Returns the list item for one result of `POST /search`. */
function renderQueryResult({ id, text, score }) {
  const excerpt = truncateText(text, MAX_RESULT_LENGTH);
  return createElement(
    "li",
    { class: "row" },
    createElement("bdi", { class: "row-header note" }, `id ${id}`),
    createElement("p", { class: "row-content text", dir: "auto" }, excerpt, excerpt !== text && "…"),
    createElement("span", { class: "row-actions score" }, formatScore(score)),
  );
}

let queryController; // aborts the previous query, whose response would be stale

elements.queryInput.oninput = async ({ target: { value: text } }) => {
  queryController?.abort();
  const { signal } = (queryController = new AbortController());
  await new Promise((resolve) => setTimeout(resolve, QUERY_DEBOUNCE_MS));
  try {
    const { results } = await sendRequest("POST", "search", { text }, signal);
    elements.queryResults.replaceChildren(...results.map(renderQueryResult));
  } catch (error) {
    if (!signal.aborted) showNotification(`The search failed: ${error.message}`, { isError: true });
  }
};

/** Returns the served collection's review data. Searching is enabled while it loads. */
async function fetchReview() {
  try {
    await authenticate();
    elements.queryPanel.hidden = false;
    elements.summary.textContent = "Grouping…";
    return await sendRequest("GET", "review");
  } catch (error) {
    elements.summary.textContent = `The groups could not be loaded: ${error.message}`;
    throw error;
  }
}
