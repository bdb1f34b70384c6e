"""`threadcrew backup`: a copy of a SQLite installation, taken while the bot runs."""

import asyncio
import json
import sqlite3
from contextlib import closing
from pathlib import Path

from agents.settings import reveal
from bot.settings import Settings
from bot.storage import checkpoints, database, erasure_log, marks, restores
from bot.storage.database import Database, StorageError, private_file

# Turns first: one that ends between the two copies is then found unfinished, and is answered again.
DATABASES = (database.FILE_NAME, checkpoints.FILE_NAME)


async def back_up(settings: Settings, folder: Path) -> str:
    if settings.threadcrew_database_url:
        raise StorageError("This installation is on Postgres: back it up with pg_dump.")
    await asyncio.to_thread(_copy, settings.threadcrew_data_dir, folder)
    return f"Backed up to {folder}. To restore, stop the bot and point THREADCREW_DATA_DIR at a copy of that folder."


async def mark_restored(settings: Settings) -> str:
    """For a copy that cannot be told from the original, such as a snapshot of a disk."""
    folder, url = settings.threadcrew_data_dir, reveal(settings.threadcrew_database_url)
    if not url:
        require_databases(folder)
    db = await Database.open(folder, url)
    try:
        await db.run(marks.put, restores.ORIGIN, restores.COPY)
    finally:
        await db.close()
    return "Marked as restored. The next start repeats nothing that was done after the copy was made."


def require_databases(folder: Path) -> None:
    if not all((folder / name).is_file() for name in DATABASES):
        raise StorageError(f"There is no Threadcrew database in {folder}. Check THREADCREW_DATA_DIR.")


def _copy(source: Path, target: Path) -> None:
    require_databases(source)
    try:
        if target.exists() and any(target.iterdir()):
            raise StorageError(f"{target} is not empty. Name a new folder, so that no earlier backup is lost.")
        erasure_log.link(source, target)  # First, so that the copy misses no erasure.
        for name in DATABASES:
            with closing(sqlite3.connect(source / name)) as live:
                live.execute("VACUUM INTO ?", [str(private_file(target / name))])
        with closing(sqlite3.connect(target / database.FILE_NAME)) as copy, copy:
            copy.execute("REPLACE INTO marks (key, value) VALUES (?, ?)", [restores.ORIGIN, json.dumps(restores.COPY)])
        tools = [file for file in source.glob("tools/**/*") if file.is_file() and file.suffix != ".pyc"]
        for file in (*source.glob("teams/*.toml"), *tools, *source.glob("mcp.toml"), *source.glob("databases.toml")):
            private_file(target / file.relative_to(source)).write_bytes(file.read_bytes())
    except (OSError, sqlite3.Error) as error:
        raise StorageError(f"The backup to {target} is incomplete: {error}.") from error
