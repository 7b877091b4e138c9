-- Format 1 of a collection. A column whose name ends in `_blob` refers to `blobs`, which alone
-- contains text or anything from which text can be decoded. A digest is BLAKE2b, of 16 bytes.

-- The source tables. A change to them requires a new format and a migration.

CREATE TABLE settings (name TEXT PRIMARY KEY, value ANY) STRICT, WITHOUT ROWID;

-- No row is ever deleted or resized; see blobs.py.
CREATE TABLE blobs (blob_id INTEGER PRIMARY KEY, data BLOB NOT NULL) STRICT;
CREATE TABLE free_blobs (
    capacity INTEGER,
    blob_id INTEGER,
    PRIMARY KEY (capacity, blob_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE items (
    position INTEGER PRIMARY KEY,  -- the order of insertion
    id TEXT NOT NULL UNIQUE,
    record_blob INTEGER NOT NULL,  -- `Record`, as a JSON object
    label_digest BLOB NOT NULL,    -- of the text's label key
    group_number INTEGER,          -- NULL until the groups are next computed
    text_id INTEGER                -- derived; NULL for a blank text
) STRICT;
CREATE INDEX items_by_label_digest ON items (label_digest);
CREATE INDEX items_by_text_id ON items (text_id);

-- A label is active while both of its digests are in `label_texts`.
CREATE TABLE labels (
    position INTEGER PRIMARY KEY,
    digest_a BLOB NOT NULL,
    digest_b BLOB NOT NULL CHECK (digest_a < digest_b),
    label INTEGER NOT NULL CHECK (label IN (0, 1)),
    UNIQUE (digest_a, digest_b)
) STRICT;
CREATE INDEX labels_by_digest_b ON labels (digest_b);
CREATE TABLE label_texts (digest BLOB PRIMARY KEY, text_blob INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- The derived tables. Their rows are recomputed if the setting `fingerprint` is not the current one.

-- One row per unique text, after preprocessing. An id is never reused.
CREATE TABLE texts (
    text_id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest BLOB NOT NULL UNIQUE,
    store_digest BLOB NOT NULL,       -- of the matcher's store key
    length INTEGER NOT NULL,          -- the number of token vectors
    sentence_blob INTEGER NOT NULL,
    tokens_blob INTEGER NOT NULL,
    search_blob INTEGER NOT NULL,     -- the search vector, as float16
    code BLOB NOT NULL,               -- its binary code
    cluster_id INTEGER                -- a member's `text_id`; NULL if new, 0 if a member has left
) STRICT;
CREATE INDEX texts_by_store_digest ON texts (store_digest);
CREATE INDEX texts_by_cluster_id ON texts (cluster_id);

-- The k-nearest-neighbour graph.
CREATE TABLE edges (
    text_a INTEGER REFERENCES texts ON DELETE CASCADE,
    text_b INTEGER REFERENCES texts ON DELETE CASCADE,
    logit REAL NOT NULL,  -- the matcher's
    level REAL,           -- the probability of a merge along this edge, if there is one
    PRIMARY KEY (text_a, text_b)
) STRICT, WITHOUT ROWID;
CREATE INDEX edges_by_text_b ON edges (text_b);
