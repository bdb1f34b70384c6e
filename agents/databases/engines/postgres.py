"""PostgreSQL. Rows come by COPY as CSV, which Arrow parses several times faster than a cursor makes objects."""

import math
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import psycopg
import pyarrow as pa
from psycopg.adapt import Transformer
from psycopg.pq import Format
from psycopg.types import TypeInfo
from psycopg.types.array import register_array
from pyarrow import compute, csv
from sqlalchemy.dialects.postgresql.base import RESERVED_WORDS

from agents.databases.catalog import Table
from agents.databases.columns import decimal_array, fits_python, json_array, to_array, too_large
from agents.databases.config import Declaration
from agents.databases.engines.base import BATCH_BYTES, Connection, Unusable, ascii_lower, not_a_reader

# The types that Arrow parses. psycopg loads the others, and leaves as text those that it does not know.
ARROW_TYPES = {
    psycopg.postgres.types[name].oid: kind
    for names, kind in {
        "int2 int4 int8": pa.int64(),
        "float4 float8": pa.float64(),
        "text varchar bpchar name uuid inet cidr": pa.string(),
        "date": pa.date32(),
        "timestamp": pa.timestamp("us"),
        "timestamptz": pa.timestamp("us", "UTC"),
    }.items()
    for name in names.split()
}
BOOLEAN, NUMERIC, MONEY, JSON, JSONB = (
    psycopg.postgres.types[name].oid for name in ("bool", "numeric", "money", "json", "jsonb")
)
INTERVAL = psycopg.postgres.types["interval"]

BEGIN = """
    BEGIN READ ONLY;
    SET LOCAL statement_timeout = {milliseconds};
    SET LOCAL standard_conforming_strings = on;
    SET LOCAL DateStyle = ISO;
    SET LOCAL IntervalStyle = postgres;
    SET LOCAL extra_float_digits = 1;
    SELECT current_database(), scale(0::money::numeric), CASE
        WHEN bool_or(r.rolsuper) THEN 'is a superuser'
        WHEN bool_or(r.rolcreaterole) THEN 'can create roles'
        WHEN bool_or(r.rolreplication OR r.rolname IN
            ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program', 'pg_signal_backend'))
            THEN 'can administer the server'
        WHEN bool_or(r.oid = d.datdba) THEN 'owns the database'
        WHEN bool_or(EXISTS (
            SELECT FROM pg_shdepend o WHERE o.refobjid = r.oid AND o.dbid = d.oid AND o.deptype = 'o'
            AND o.classid = 'pg_class'::regclass)) THEN 'owns tables'
        END
    FROM pg_roles r, pg_database d
    WHERE pg_has_role(session_user, r.oid, 'MEMBER') AND d.datname = current_database()"""
READER = """\
CREATE ROLE threadcrew_reader LOGIN PASSWORD 'choose one';
GRANT CONNECT ON DATABASE {database} TO threadcrew_reader;
GRANT USAGE ON SCHEMA public TO threadcrew_reader;
GRANT SELECT ON ALL TABLES IN SCHEMA public TO threadcrew_reader;
ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO threadcrew_reader;"""

# An extension's views, such as pg_stat_statements, are catalogs in all but their schema.
RELATIONS = """
    pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
    AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' AND has_schema_privilege(n.oid, 'USAGE')
    AND c.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e')"""
# The bot's own database is known by its tables, since one server has many addresses.
OWN_TABLES = ("threads", "turns", "posts", "spending", "marks", "alembic_version")
IS_OWN = f"""
    SELECT 1 FROM pg_class WHERE relkind = 'r' AND relname IN {OWN_TABLES}
    GROUP BY relnamespace HAVING count(*) = {len(OWN_TABLES)}"""
# The type of an array's items, or the type under it if that is a domain.
ARRAY_TYPES = """
    SELECT typname, coalesce(nullif(typbasetype, 0), oid), typarray, typdelim FROM pg_type WHERE typarray = ANY(%s)"""
# The driver would hold all of a row, up to 1 GB, before it could be measured here. A cast is how plain SQL raises an
# error. OFFSET keeps the planner from testing rows that the query leaves out.
TOO_WIDE = "Threadcrew: bytes in one row: "
WITHIN_CAP = f"""
    SELECT * FROM (SELECT * FROM ({{sql}}\n) AS asked OFFSET 0) AS result
    WHERE CASE WHEN pg_column_size(result.*) <= {{max_bytes}} THEN true
        ELSE ('{TOO_WIDE}' || pg_column_size(result.*))::boolean END"""
HARMLESS = (  # Though they are volatile, or begin with pg_.
    r"random.*|setseed|clock_timestamp|timeofday|gen_random_uuid|uuid.*|array_sample|array_shuffle|bernoulli"
    r"|system(_rows|_time)?|pg_(sleep|typeof|size_pretty|column_size|input_is_valid)"
)


class Engine(Connection):
    dialect = "postgres"
    naive_types = "timestamp.* without time zone"
    value_words = ("user", "current_user", "session_user", "current_role", "current_catalog", "current_schema")
    reserved_words = RESERVED_WORDS | {"collation", "concurrently", "lateral", "system_user", "tablesample"}
    refused_functions = (
        rf"(?!(?:{HARMLESS})$)_?pg_.*|.*_to_xml.*|ts_stat|ts_rewrite|crosstab\d?|connectby|xpath_table|dblink.*"
        r"|current_setting|txid_.*|(to_)?reg(class|type|proc|procedure|role|namespace)(in|out)?|has_.*_privilege"
        r"|(obj|col|shobj)_description|format_type|oidvectortypes"
    )

    ABOUT = """
        SELECT 'PostgreSQL ' || split_part(current_setting('server_version'), ' ', 1), current_database(),
               current_setting('TimeZone')"""
    SET_ZONE = "SET LOCAL TIME ZONE"
    TABLES = f"""
        SELECT n.nspname, c.relname, pg_table_is_visible(c.oid), c.relkind IN ('v', 'f'),
               CASE WHEN c.reltuples > 0 THEN c.reltuples END, obj_description(c.oid, 'pg_class')
        FROM {RELATIONS} WHERE NOT c.relispartition"""
    COLUMNS = f"""
        SELECT n.nspname, c.relname, a.attname, coalesce(
                   (SELECT 'enum(' || string_agg(quote_literal(enumlabel), ',' ORDER BY enumsortorder) || ')'
                    FROM pg_enum WHERE enumtypid = a.atttypid), format_type(a.atttypid, a.atttypmod)), d.description
        FROM {RELATIONS} JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
        LEFT JOIN pg_description d ON (d.objoid, d.classoid, d.objsubid) = (c.oid, 'pg_class'::regclass, a.attnum)
        WHERE NOT c.relispartition AND has_column_privilege(c.oid, a.attnum, 'SELECT') ORDER BY a.attnum"""
    KEYS = f"""
        SELECT n.nspname, c.relname, a.attname, tn.nspname, t.relname, ta.attname
        FROM {RELATIONS} JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype IN ('p', 'f') AND k.conparentid = 0
        CROSS JOIN unnest(k.conkey, k.confkey) AS pair(source, target)
        JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.oid, pair.source)
        LEFT JOIN pg_class t ON t.oid = k.confrelid LEFT JOIN pg_namespace tn ON tn.oid = t.relnamespace
        LEFT JOIN pg_attribute ta ON (ta.attrelid, ta.attnum) = (t.oid, pair.target)"""
    PARTITIONS = f"""
        SELECT n.nspname, c.relname, pg_table_is_visible(c.oid), pn.nspname, p.relname
        FROM {RELATIONS} JOIN pg_class p ON p.oid = pg_partition_root(c.oid)
        JOIN pg_namespace pn ON pn.oid = p.relnamespace
        WHERE c.relispartition AND has_any_column_privilege(c.oid, 'SELECT')"""
    # A volatile function may have effects that no transaction undoes. The database's own can read any table.
    FUNCTIONS = f"""
        SELECT proname, always FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang,
        LATERAL (SELECT l.lanname IN ('c', 'internal') OR p.pronamespace = 'pg_catalog'::regnamespace) AS b(built_in),
        LATERAL (SELECT provolatile = 'v' AND (built_in OR prosecdef OR p.oid IN
            (SELECT objid FROM pg_depend WHERE classid = 'pg_proc'::regclass AND deptype = 'e'))) AS a(always)
        WHERE CASE WHEN built_in THEN always AND proname !~ '^({HARMLESS})$' ELSE prosecdef OR provolatile <> 'i' END"""

    def __init__(self, declared: Declaration, seconds: float) -> None:
        url = declared.url
        options: dict[str, Any] = {
            "application_name": "threadcrew",
            "connect_timeout": math.ceil(declared.connect_timeout),
            "keepalives_idle": 30,
            **url.translate_connect_args(username="user", database="dbname"),
            **url.query,
            "client_encoding": "utf8",
        }
        self.connection = psycopg.connect(**options, autocommit=True, prepare_threshold=None)
        self._milliseconds, self._max_bytes = math.ceil(seconds * 1000), declared.max_bytes

    def begin(self) -> None:
        # After the transaction's first SELECT, nothing can make it read-write.
        cursor = self.execute(BEGIN.format(milliseconds=self._milliseconds))
        database, self._money_scale, reason = cursor.set_result(-1).fetchone()
        if reason:
            raise not_a_reader(reason, READER.format(database=self.spell(database)))

    def tables(self, patterns: list[str] | None) -> list[Table]:
        if self.rows(IS_OWN):
            raise Unusable("it is the bot's own, and holds the conversations of every channel.")
        return super().tables(patterns)

    def cancel(self) -> None:
        self.connection.cancel_safe(timeout=5)

    @staticmethod
    def explain(error: Exception) -> str:
        if isinstance(error, psycopg.Error) and error.diag.message_primary:
            return ". ".join(filter(None, (error.diag.message_primary, error.diag.message_hint)))
        return str(error)

    def read(self, sql: str) -> Generator[pa.RecordBatch, None, None]:
        fields = self._fields(sql)
        self._register_arrays([oid for _, oid in fields])
        capped = WITHIN_CAP.format(sql=sql, max_bytes=self._max_bytes)
        # Arrow wants at least one line, and would drop a byte-order mark that began the first value.
        text = bytearray(header := b"header\n")
        try:
            with self.connection.cursor().copy(f"COPY ({capped}) TO STDOUT (FORMAT csv)") as copy:
                for row in copy:
                    if len(row) > self._max_bytes:  # The server measures a stored value as it is compressed.
                        raise too_large(f"{self._max_bytes:,} bytes")
                    text += row
                    if len(text) > BATCH_BYTES:
                        yield self._parse(text, fields)
                        text = bytearray(header)
        except psycopg.errors.InvalidTextRepresentation as error:
            if TOO_WIDE in str(error):
                raise too_large(f"{self._max_bytes:,} bytes") from None
            raise
        yield self._parse(text, fields)

    def _fields(self, sql: str) -> list[tuple[str, int]]:
        """The columns' names and types. A cursor takes only one whole SELECT, so none can break out of COPY."""
        with self.connection.cursor("fields") as cursor:
            cursor.execute(sql)
            if not cursor.description:
                raise psycopg.ProgrammingError("it selects no column")
            return [(column.name, column.type_code) for column in cursor.description]

    def _register_arrays(self, oids: list[int]) -> None:
        """psycopg would leave as text an array of the database's own type, such as an enum."""
        if unknown := [oid for oid in oids if not psycopg.postgres.types.get(oid)]:
            for name, item, array, delimiter in self.connection.execute(ARRAY_TYPES, [unknown]).fetchall():
                register_array(TypeInfo(name, item, array, delimiter=delimiter), self.connection)

    def _parse(self, text: bytearray, fields: list[tuple[str, int]]) -> pa.RecordBatch:
        names = [str(index) for index in range(len(fields))]
        table = csv.read_csv(
            pa.py_buffer(text),
            csv.ReadOptions(column_names=names, skip_rows=1, block_size=len(text) + 1, use_threads=False),
            csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        arrays = [self._convert(table[index].combine_chunks(), oid) for index, (_, oid) in enumerate(fields)]
        return pa.record_batch(arrays, names=[name for name, _ in fields])

    def _convert(self, texts: pa.Array, oid: int) -> pa.Array:
        if oid == BOOLEAN:
            return compute.equal(texts, "t")
        if oid in (JSON, JSONB):
            return json_array(texts)
        if oid == MONEY:  # Its signs and separators depend on the locale, but it always has as many decimals.
            digits = compute.replace_substring_regex(texts, r"\D", "")
            digits = compute.replace_substring_regex(digits, rf"(\d)(\d{{{self._money_scale}}})$", r"\1.\2")
            sign = compute.if_else(compute.match_substring_regex(texts, r"[-(]"), "-", "")
            return decimal_array(compute.binary_join_element_wise(sign, digits, ""))
        if oid == NUMERIC:
            return decimal_array(texts)
        if (
            oid in (INTERVAL.oid, INTERVAL.array_oid)
            and compute.any(compute.match_substring_regex(texts, "year|mon")).as_py()
        ):
            return texts  # A month has no fixed length.
        with suppress(pa.ArrowInvalid):
            if kind := ARROW_TYPES.get(oid):
                array = texts.cast(kind)
                if getattr(kind, "tz", None):  # Shown in the zone in which the server cut it into days.
                    array = array.cast(pa.timestamp("us", self._zone))
                return array if fits_python(array) else texts
        load = Transformer(self.connection).get_loader(oid, Format.TEXT).load
        try:
            return to_array([None if text is None else load(text.encode()) for text in texts.to_pylist()])
        except psycopg.DataError:  # Python has no such value, as with the date 'infinity'.
            return texts

    @property
    def _zone(self) -> str:
        return getattr(self.connection.info.timezone, "key", "UTC")

    @classmethod
    def fold(cls, name: str, quoted: bool = True) -> str:
        return name if quoted else ascii_lower(name)
