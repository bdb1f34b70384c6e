"""Small files in the formats that cannot be written as a string."""

import io
import re
import zipfile

import docx
import openpyxl
import pypdf
from PIL import Image
from pypdf.generic import ArrayObject, DecodedStreamObject, DictionaryObject, NameObject, TextStringObject

from bot.settings import Settings

ENCODINGS = Settings.model_fields["threadcrew_encodings"].default


def written(save, *arguments, **options):
    save(buffer := io.BytesIO(), *arguments, **options)
    return buffer.getvalue()


def workbook(change=lambda book: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    change(book)
    return written(book.save)


def archive(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, content in members.items():
            zipped.writestr(name, content)
    return buffer.getvalue()


def edited(zipped, old, new):
    source = zipfile.ZipFile(io.BytesIO(zipped))
    return archive({name: re.sub(old, new, source.read(name)) for name in source.namelist()})


def open_document(rows):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    content = (
        f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="Sales">{body}'
        "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return archive({"mimetype": kind, "content.xml": content, "META-INF/manifest.xml": "<manifest/>"})


def aligned(rows, *, ruled=False, top=700):
    """A page's drawing of a table, column by column, as some programs write it."""
    cells = sorted((40 + 130 * x, top - 16 * y, text) for y, row in enumerate(rows) for x, text in enumerate(row))
    texts = [f"BT /F 10 Tf {x} {y} Td ({text}) Tj ET " for x, y, text in cells]
    return "".join(texts + [f"{x - 4} {y - 4} 130 16 re S " for x, y, _ in cells] * ruled).encode()


def pdf(*pages, password=None, fields=()):
    writer = pypdf.PdfWriter()
    for text in pages:
        page = writer.add_blank_page(600, 800)
        font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
        font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
        fonts = DictionaryObject({NameObject("/F"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        stream = DecodedStreamObject()
        stream.set_data(text if isinstance(text, bytes) else f"BT /F 12 Tf 20 100 Td ({text}) Tj ET".encode())
        page.replace_contents(stream)
    if fields:
        form = [{"/FT": NameObject("/Tx"), "/T": TextStringObject(k), "/V": TextStringObject(v)} for k, v in fields]
        listed = ArrayObject(
            writer._add_object(DictionaryObject({NameObject(k): v for k, v in f.items()})) for f in form
        )
        writer.root_object[NameObject("/AcroForm")] = DictionaryObject({NameObject("/Fields"): listed})
    if password is not None:
        writer.encrypt(password, "owner")
    return written(writer.write)


def word(*blocks, header=""):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = header
    for block in blocks:
        if isinstance(block, str):
            document.add_paragraph(block)
            continue
        table = document.add_table(0, len(block[0]))
        for row in block:
            for cell, text in zip(table.add_row().cells, row, strict=True):
                cell.text = text
    return written(document.save)


def picture(kind, size=(40, 20), mode="RGB", color="red", **options):
    return written(Image.new(mode, size, color).save, kind, **options)
