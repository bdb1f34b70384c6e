"""Ordinary library calls that would go wrong here, mostly on a side effect which the sandbox denies."""

import multiprocessing.context
import shutil
import threading
from typing import Any

import threadpoolctl
import xlsxwriter
from openpyxl.drawing.image import Image as SheetImage
from PIL import Image

SCREEN_DPI = 96


def adapt() -> None:
    # `copy`, `copy2` and `copytree` go on to set the copy's mode and times.
    for name in ("copymode", "copystat"):
        setattr(shutil, name, lambda *_, **__: None)
    # ThreadPool takes a lock that processes could share, in /dev/shm. There is only one process.
    setattr(multiprocessing.context.BaseContext, "Lock", lambda _: threading.Lock())  # noqa: B010
    # KMeans has it list the loaded libraries. The dynamic linker knows them as well as /proc does.
    controller = threadpoolctl.ThreadpoolController
    controller._find_libraries_with_linux = controller._find_libraries_with_dl_iterate_phdr
    _assemble_workbooks_in_memory()
    _size_images_by_resolution()


def _assemble_workbooks_in_memory() -> None:
    """Otherwise XlsxWriter sets the times of its temporary files."""
    create = xlsxwriter.Workbook.__init__

    def in_memory(book: Any, filename: Any = None, options: dict[str, Any] | None = None) -> None:
        create(book, filename, {**(options or {}), "in_memory": True})

    xlsxwriter.Workbook.__init__ = in_memory


def _size_images_by_resolution() -> None:
    """openpyxl shows each pixel as one of the screen's, which would spread a sharp chart over several pages."""
    create = SheetImage.__init__

    def sized(image: Any, source: Any) -> None:
        create(image, source)
        dpi = (source if isinstance(source, Image.Image) else Image.open(source)).info.get("dpi", [0])[0]
        if dpi > SCREEN_DPI:
            image.width, image.height = (round(pixels * SCREEN_DPI / dpi) for pixels in (image.width, image.height))

    SheetImage.__init__ = sized
