"""The addresses that code typed into the files that it made."""

import html
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from agents.files import NewFile
from agents.text import addresses

MAX_PART_BYTES = 20 * 2**20  # Of one part of an Office file. Links that a model typed are not found further in.
EXTERNAL = re.compile(r"<[^<>]*TargetMode=\"External\"[^<>]*>")


def typed_links(code: str, files: Sequence[NewFile]) -> list[str]:
    """Only those whose host is in the code. Any other was copied from data."""
    hosts = {urlsplit(url.partition("[")[0]).netloc for url in addresses(code)}
    texts = (text for file in files if hosts and not file.alt for text in _texts(file.data))
    return list(dict.fromkeys(url for text in texts for url in addresses(text) if url.split("/")[2] in hosts))


def _texts(data: bytes) -> Iterator[str]:
    if data.startswith(b"%PDF"):
        import pypdf

        for page in pypdf.PdfReader(io.BytesIO(data)).pages:
            yield page.extract_text() + " ".join(str(note.get_object().get("/A")) for note in page.annotations or ())
    elif zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for name in archive.namelist():
                part = archive.open(name).read(MAX_PART_BYTES).decode(errors="replace")
                # Tags hold the addresses of XML namespaces, which nobody follows.
                links = re.findall(r'Target="([^"]*)"', " ".join(EXTERNAL.findall(part)))
                yield html.unescape(" ".join([re.sub(r"<[^<>]*>", " ", part), *links]))
    else:
        yield data.decode(errors="replace")
