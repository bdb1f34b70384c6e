import io
from base64 import b64decode

import pytest
from PIL import Image

from agents import tables
from tests.tables.samples import ENCODINGS


class Upload:
    """A file as the sandbox has it: inspected once, then loaded through its cache."""

    def __init__(self, folder, content, name):
        self.path = folder / name
        self.path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.parsed = folder / f"{name}.parsed"
        with self.parsed.open("wb") as cache:
            self.report = tables.inspect(self.path, name, ENCODINGS, cache)
        self.warnings = []

    def load(self, *arguments, **options):
        self.warnings.clear()
        load_table = tables.table_loader({self.path.name: self.parsed}, ENCODINGS, self.warnings.append)
        return load_table(self.path.name, *arguments, **options)

    def columns(self, *arguments, **options):
        """The table as plain lists, with None where it is empty."""
        frame = self.load(*arguments, **options)
        return frame.astype(object).where(frame.notna(), None).to_dict("list")

    def pictures(self):
        return [Image.open(io.BytesIO(b64decode(line.partition(",")[2]))) for line in self.parsed.read_text().split()]

    def text(self):
        return tables.read_text(self.path, self.path.name, self.parsed, ENCODINGS)


@pytest.fixture
def upload(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda content, name="data.csv": Upload(tmp_path, content, name)
