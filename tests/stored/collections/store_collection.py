"""Archives a small collection in the current format, with its expected contents.

When the format version increases, run `python tests/stored/collections/store_collection.py`.
Existing archives are never modified.
"""

import json
import tempfile
import zipfile
from pathlib import Path

import qdup
from qdup.collection.database import DATABASE_FILE_NAME, FORMAT_VERSION

TABLE = """\
id,question,status
001,How do I reset my password?,=closed
002,What is the boiling point of ethanol?,open
003,Where\u2019s my  parcel?,open
004,Tax deadline for freelancers,closed
005,Why do cats purr?,open
006,,spam
007,WHY DO CATS PURR?,open
008,Who painted the Sistine Chapel?,open
009,Invoice totals look wrong,open
010,Kernel panic on boot,open
011,Best hiking trails in Peru,open
"""
LABELS = [
    ("Why do cats purr?", "WHY DO CATS PURR?", 0),
    ("Where's my parcel?", "Has the café shipped it?", 1),
    ("Who painted the Sistine Chapel?", "Why do cats purr?", 1),  # inactive once 008 is removed
]

with tempfile.TemporaryDirectory() as directory_name:
    directory = Path(directory_name)
    (directory / "table.csv").write_text(TABLE, encoding="utf-8")
    with qdup.Collection(directory / "collection", threshold=0.6) as collection:
        collection.add(directory / "table.csv")
        collection.groups()
        collection.add({"a/b": "Has the café shipped it?", "p": "How can I reset my password?"})
        collection.label(LABELS)
        collection.remove("002", "008")
        expected = {
            "groups": collection.groups().to_dict("records"),
            "labels": collection.labels().to_dict("records"),
        }
    archive_path = Path(__file__).with_name(f"format-{FORMAT_VERSION}.zip")
    with zipfile.ZipFile(archive_path, "x", zipfile.ZIP_LZMA) as archive:
        archive.write(collection.directory / DATABASE_FILE_NAME, DATABASE_FILE_NAME)
        archive.writestr("expected.json", json.dumps(expected, indent=2))
