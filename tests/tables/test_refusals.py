"""A file that cannot be read gets a message that names the cause."""

import errno
import gzip
import io
import random

import pytest

from agents import tables
from agents.errors import FileError
from agents.tables import formats
from tests.tables.samples import archive, pdf, picture, word, workbook

OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)
BOOK = workbook(Sales=[["a"], [1]])


def far_corner(book):
    book["Sales"]["CAA1000000"] = 1


CASES = {
    "empty.csv": (b"", "empty"),
    "blank.txt": (b" \r\n", "empty"),
    "separators.csv": (b",,\n,,\n", "no data"),
    "none.json": (b"[]", "no data"),
    "blank.xlsx": (workbook(Sales=[]), "no data"),
    "blank.docx": (word(), "no data"),
    "cut.xlsx": (BOOK[:500], "damaged"),
    "words.xlsx": (b"not a workbook", "damaged"),
    "cut.xls": (OLD_OFFICE, "damaged"),
    "cut.pdf": (pdf("Text")[:200], "damaged"),
    "cut.parquet": (b"PAR1\x15\x00\x00", "damaged"),
    "cut.png": (picture("PNG")[:60], "damaged"),
    "cut.jsonl": (b'{"a": 1}\n{"a": ', "line 2"),
    "deep.json": (b"[" * 100_000, "nested too deeply"),
    "locked.xlsx": (OLD_OFFICE + "EncryptedPackage\0".encode("utf-16-le"), "password"),
    "locked.pdf": (pdf("Text", password="secret"), "password"),
    "scan.pdf": (picture("PDF"), "scanned"),
    "old.doc": (OLD_OFFICE + "WordDocument\0".encode("utf-16-le"), r"\.docx"),
    "files.zip": (archive({"a.csv": "a\n1\n"}), "not supported"),
    "data.csv.gz": (gzip.compress(b"a\n1\n"), "not supported"),
    "program.exe": (random.Random(1).randbytes(3000), "not a supported type"),
    "sign-in.csv": (b"<!DOCTYPE html><html><p>Sign in", "web page"),
    "long.csv": (b"1\n" * 5_000_001, "rows"),
    "wide.csv": (b"a," * 6000, "columns"),
    "sparse.xlsx": (workbook(far_corner, Sales=[["a"], [1]]), "cells"),
    "huge.png": (picture("PNG", (10_000, 9_000), "1", 0), "pixels"),
}


@pytest.mark.parametrize("name", CASES)
def test_the_cause_is_named(upload, name):
    content, cause = CASES[name]
    with pytest.raises(FileError, match=cause):
        upload(content, name)


def test_a_workbook_that_unpacks_to_too_much_is_not_unpacked(upload, monkeypatch):
    monkeypatch.setattr(formats, "MAX_WORKBOOK_BYTES", 1_000_000)
    with pytest.raises(FileError, match="unpacks to more than 1 MB"):
        upload(archive({"xl/worksheets/sheet1.xml": bytes(2_000_000)}), "bomb.xlsx")


def test_a_full_disk_is_named(upload):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    file = upload("a,b\nx,1\n")
    with pytest.raises(FileError, match="could not be stored: No space left"):
        tables.inspect(file.path, "data.csv", (), Full())
