"""The operator's file of databases."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationInfo, field_validator
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from agents.declarations import Seconds, Text, expand, parse, read_text, worth_hiding
from agents.errors import CrewError
from agents.files import write_atomically

ENGINES = ("sqlite", "postgres", "mysql", "duckdb", "snowflake", "bigquery")  # Each is a module in `engines`.
FILE_ENGINES = ("sqlite", "duckdb")
ALIASES = {"postgresql": "postgres", "mariadb": "mysql"}
PASSWORD_VARIABLE = re.compile(r"(\w[\w+]*://[^:/]*:)(\$\{\w+\})(@.*)")
SECRET_OPTION = re.compile(r"pass|pwd|secret|token|key|credentials_(?!path)", re.IGNORECASE)

Count = Annotated[int, Field(gt=0)]
Pattern = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Declaration(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    url: Annotated[Any, Field(repr=False)]  # A `URL` whose driver name is one of `ENGINES`.
    description: Annotated[str, StringConstraints(strip_whitespace=True)] = ""
    tables: list[Pattern] | None = None
    dbt_manifest: Text = ""
    timeout: Seconds = 60
    connect_timeout: Seconds = 5
    max_rows: Count = 2_000_000
    max_bytes: Count = 250_000_000  # The bot holds a result in memory, and then the sandbox does.
    max_queries: Count = 4
    max_bytes_billed: Count = 10_000_000_000  # BigQuery only. A few cents a query.

    @field_validator("url")
    @classmethod
    def _parse_url(cls, text: Any, info: ValidationInfo) -> URL:
        if not isinstance(text, str):
            raise ValueError("must be text in quotes")
        if parts := PASSWORD_VARIABLE.fullmatch(text.strip()):  # Such a password may hold any character.
            text = expand(parts[1], info) + quote(expand(parts[2], info), safe="") + expand(parts[3], info)
        else:
            text = expand(text.strip(), info)
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            raise ValueError(
                "must be a URL, such as postgresql://reader:PASSWORD@host/shop or sqlite:///shop.db"
            ) from None
        engine = url.get_backend_name().lower()
        url = url.set(drivername=ALIASES.get(engine, engine))
        if url.drivername not in ENGINES:
            raise ValueError(f"must begin with one of {', '.join(f'{name}://' for name in ENGINES)}")
        if url.drivername in FILE_ENGINES:
            if url.host or url.query or url.database in (None, "", ":memory:"):
                raise ValueError(
                    f"must name a file and no options: {engine}:///relative.db or {engine}:////absolute.db"
                )
            return url.set(database=_locate(str(url.database), info))
        # The password ends at its first @. The rest of it would show in errors, as a host, a database or an option.
        from_password = text.partition("://")[2].partition(":")[2]
        if from_password.count("@") > 1 or "@" in f"{url.host}{url.database}":
            raise ValueError("has more than one @. Percent-encode the password and the options: write @ as %40")
        if url.drivername in ("mysql", "snowflake") and not url.database:
            raise ValueError("must end with the database's name, as in /shop")
        return url

    @field_validator("tables")
    @classmethod
    def _names_a_table(cls, patterns: list[str]) -> list[str]:
        if not patterns:
            raise ValueError("is empty. Name some tables, or remove the field to allow them all")
        return patterns

    @field_validator("dbt_manifest")
    @classmethod
    def _locate_manifest(cls, path: str, info: ValidationInfo) -> str:
        return _locate(path.strip(), info) if path.strip() else ""


def _locate(path: str, info: ValidationInfo) -> str:
    assert info.context
    return str(info.context["folder"] / Path(path).expanduser())


@dataclass(frozen=True)
class Config:
    databases: dict[str, Declaration]
    secrets: list[str] = field(repr=False)  # Longest first.


def parse_config(text: str, path: Path) -> Config:
    databases, secrets = parse(text, path, "databases", Declaration)
    for declared in databases.values():
        url: URL = declared.url
        options = [
            value for name, values in url.normalized_query.items() if SECRET_OPTION.search(name) for value in values
        ]
        for secret in (url.password or "", *options):
            secrets.update((secret, quote(secret, safe="")))
    return Config(databases, worth_hiding(secrets))


def with_database(path: Path, name: str, url: str, description: str = "") -> str:
    """The file's text with one more database at its end."""
    text = read_text(path)
    if name in parse_config(text, path).databases:
        raise CrewError(f"{path} already has a database named {name}. Choose another name, or edit the file.")
    key = name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name)
    fields = {"url": url, "description": description}
    # A JSON string is a TOML string too.
    lines = "".join(f"{field} = {json.dumps(value, ensure_ascii=False)}\n" for field, value in fields.items() if value)
    return f"{text.rstrip()}\n\n[databases.{key}]\n{lines}".lstrip()


def add_database(path: Path, name: str, url: str, description: str = "") -> None:
    """Appends to the file, which only its owner can then read. On any error the file stays as it was."""
    text = with_database(path, name, url, description)
    parse_config(text, path)
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        write_atomically(target, text.encode())
    except OSError as error:
        raise CrewError(f"{path} cannot be written: {error.strerror}.") from None
