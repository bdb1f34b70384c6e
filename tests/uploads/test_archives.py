import io
import struct
import zipfile

import pytest

from agents.errors import FileError
from agents.files import NewFile
from bot.features.uploads.archives import unpack
from tests.tables.samples import workbook

MB = 2**20
pytestmark = pytest.mark.filterwarnings("ignore:Duplicate name")


def zipped(members, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, data in members:
            archive.writestr(name, data)
    return out.getvalue()


def with_field(data, offset, layout, value):
    """With a field of the last member's entry in the directory changed."""
    changed = bytearray(data)
    struct.pack_into(layout, changed, data.rindex(b"PK\x01\x02") + offset, value)
    return bytes(changed)


def last_encrypted(data):
    return with_field(data, 8, "<H", 1)


def members(data):
    return unpack(NewFile("a.zip", data), MB)


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["d/", "d/b.csv", "d/a.csv", "read.txt", "__MACOSX/d/._a.csv", "d/.DS_Store"], ["a.csv", "b.csv", "read.txt"]),
        (["x/2025/dec.csv", "x/2025/jan.csv", "x\\2026\\jan.csv"], ["2025_dec.csv", "2025_jan.csv", "2026_jan.csv"]),
        (["../../a.csv", "./b.csv", "/tmp/c.csv"], ["a.csv", "b.csv", "tmp_c.csv"]),
        (["a.csv", "a.csv"], ["a.csv", "a.csv"]),
    ],
)
def test_members_are_named_by_what_tells_them_apart(paths, names):
    found = members(zipped((path, str(n)) for n, path in enumerate(paths)))
    assert [member.name for member in found] == names
    assert len({member.data for member in found}) == len(names)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("売上データ表.csv", "cp932"), ("Продажи январь.csv", "cp866"), ("Größe.csv", "cp437"), ("Umsätze.csv", "utf-8")],
)
def test_a_name_in_an_undeclared_encoding_is_read(name, encoding):
    raw = name.encode(encoding)
    [member] = members(zipped([("x" * len(raw), "1")]).replace(b"x" * len(raw), raw))
    assert member.name == name


def test_a_member_that_cannot_be_unpacked_is_named_with_its_reason():
    two = zipped([("a.csv", "1"), ("b.csv", "2" * 1000)])
    for data, reason in [
        (last_encrypted(two), "password"),
        (with_field(two, 24, "<I", 10), "damaged"),  # It holds more than it declares.
        (with_field(two, 10, "<H", zipfile.ZIP_BZIP2), "unusual method"),
        (with_field(two, 38, "<I", 0o120777 << 16), "link"),
        (zipped([("a.csv", "1"), ("b.csv", "2" * (MB + 1))]), "limit of 1 MB"),
        (zipped([("a.csv", "1"), ("b.zip", two)]), "inside an archive"),
    ]:
        good, bad = members(data)
        assert good == NewFile("a.csv", b"1")
        assert reason in bad.problem


def test_an_archive_past_a_limit_is_refused_before_anything_is_unpacked(monkeypatch):
    refusals = {
        "more than 500 files": zipped((f"{n}.csv", "1") for n in range(501)),
        "unpacks to 5.0 MB; the limit is 4 MB": zipped((f"{n}.csv", "0" * MB) for n in range(5)),
        "no files": zipped([]),
        "damaged or incomplete": zipped([("a.csv", "1")])[:-30],
    }
    monkeypatch.delattr(zipfile.ZipFile, "open")
    for said, data in refusals.items():
        with pytest.raises(FileError, match=said):
            members(data)


def test_a_workbook_is_no_archive():
    assert members(workbook(Sheet=[["a"], [1]])) is members(b"a,b\n") is None
