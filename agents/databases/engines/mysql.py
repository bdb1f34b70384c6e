"""MySQL and MariaDB. DDL commits a transaction, so the whole connection is read-only and the login only reads."""

import re
from collections.abc import Generator
from contextlib import closing, suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pymysql
from pymysql.constants import CLIENT, ER, FIELD_TYPE
from sqlalchemy.dialects.mysql.pymysql import MySQLDialect_pymysql
from sqlalchemy.dialects.mysql.reserved_words import RESERVED_WORDS_MARIADB, RESERVED_WORDS_MYSQL

from agents.databases.config import Declaration
from agents.databases.engines.base import Connection, not_a_reader

READING = {"USAGE", "SELECT", "SHOW VIEW", "SHOW DATABASES", "EXECUTE"}
# These modes, and the others that imply them, change where the server thinks that a string ends.
QUOTING_MODES = {"ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "ANSI", "DB2", "MAXDB", "MSSQL", "ORACLE", "POSTGRESQL"}
READER = """\
CREATE USER threadcrew_reader IDENTIFIED BY 'choose one';
GRANT SELECT ON {database}.* TO threadcrew_reader;"""


class Engine(Connection):
    dialect = "mysql"
    reserved_words = RESERVED_WORDS_MARIADB | RESERVED_WORDS_MYSQL
    refused_functions = (
        r"load_file|get_lock|release_(lock|all_locks)|is_(free|used)_lock|nextval|setval|lastval"
        r"|(master|source)_(pos|gtid)_wait|sys_(exec|eval)|spider_.*|ps_.*"
    )
    json_types = (FIELD_TYPE.JSON,)
    untyped_text = True
    naive_types = "datetime.*"

    ABOUT = """
        SELECT CONCAT(IF(VERSION() LIKE '%MariaDB%', 'MariaDB ', 'MySQL '), SUBSTRING_INDEX(VERSION(), '-', 1)), '',
               IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone)"""
    SET_ZONE = "SET time_zone ="
    TABLES = """
        SELECT table_schema, table_name, true, table_type = 'VIEW', NULLIF(table_rows, 0),
               IF(table_type = 'VIEW', NULL, table_comment)
        FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type <> 'SEQUENCE'"""
    # MariaDB's JSON is LONGTEXT in a binary collation.
    COLUMNS = """
        SELECT table_schema, table_name, column_name,
               IF(column_type = 'longtext' AND collation_name = 'utf8mb4_bin', 'json', column_type),
               column_comment, column_key = 'PRI'
        FROM information_schema.columns WHERE table_schema = DATABASE() AND privileges LIKE '%select%'
        ORDER BY ordinal_position"""
    KEYS = """
        SELECT table_schema, table_name, column_name,
               referenced_table_schema, referenced_table_name, referenced_column_name
        FROM information_schema.key_column_usage WHERE table_schema = DATABASE()
        AND referenced_table_name IS NOT NULL"""
    FUNCTIONS = """
        SELECT routine_name, routine_schema <> DATABASE() FROM information_schema.routines
        WHERE routine_type = 'FUNCTION'"""

    def __init__(self, declared: Declaration, seconds: float) -> None:
        self._options = dict(MySQLDialect_pymysql().create_connect_args(declared.url)[1])
        self._options |= {
            "charset": "utf8mb4",
            "local_infile": False,
            "client_flag": self._options.get("client_flag", 0) & ~CLIENT.MULTI_STATEMENTS,
            "connect_timeout": declared.connect_timeout,
            "read_timeout": seconds + declared.connect_timeout,
        }
        self.connection = pymysql.connect(**self._options, cursorclass=pymysql.cursors.SSCursor)
        self._seconds = seconds

    def begin(self) -> None:
        for (grant,) in self.rows("SHOW GRANTS"):
            given = re.match(r"GRANT (.*?) ON ", re.sub(r"\s*\(.*?\)", "", grant))
            if given and (extra := sorted(set(given[1].split(", ")) - READING)):
                reader = READER.format(database=self.spell(self._options["database"]))
                raise not_a_reader(f"can do more than read ({', '.join(extra[:3])})", reader)
        ((modes,),) = self.rows("SELECT @@sql_mode")
        modes = ",".join(mode for mode in modes.split(",") if mode not in QUOTING_MODES)
        mariadb = "MariaDB" in self.connection.get_server_info()
        limit = (
            f"max_statement_time = {self._seconds}" if mariadb else f"max_execution_time = {self._seconds * 1000:.0f}"
        )
        # A default sql_select_limit, or GROUP_CONCAT's default length, would cut a result in silence.
        uncut = f"sql_select_limit = {2**64 - 1}, group_concat_max_len = {2**30}"
        self.execute(f"SET SESSION sql_mode = '{modes}', {limit}, {uncut}")
        self.execute("SET SESSION TRANSACTION READ ONLY")
        self.execute("START TRANSACTION READ ONLY")

    def set_zone(self, zone: str) -> None:
        try:
            super().set_zone(zone)
        except pymysql.OperationalError as error:
            if error.args[0] != ER.UNKNOWN_TIME_ZONE:
                raise
            # Its tables of zones were never loaded. The server has only offsets and its own zone, perhaps this one.
            now = datetime.now(ZoneInfo(zone))
            offset = now.isoformat()[-len("+00:00") :]
            own = f"CONVERT_TZ(NOW(), '{offset}', '+00:00') = UTC_TIMESTAMP()"
            self.execute(f"{self.SET_ZONE} IF({own}, @@time_zone, '{offset}')")
            if len({(now - timedelta(days)).utcoffset() for days in range(0, 365, 30)}) > 1:
                self.offset_types = "timestamp.*"

    def read(self, sql: str) -> Generator[pa.RecordBatch, None, None]:
        cursor = self.execute(sql)
        try:
            yield from self.batches(cursor)
        except GeneratorExit:
            # PyMySQL reads a streamed result to its end before it lets go, so the server is told to stop sending.
            with suppress(pymysql.Error):
                self.cancel()
                cursor.close()
            raise

    def cancel(self) -> None:
        with closing(pymysql.connect(**self._options)) as other:
            other.cursor().execute("KILL QUERY %s", [self.connection.thread_id()])

    @staticmethod
    def explain(error: Exception) -> str:
        return str(error.args[-1]) if isinstance(error, pymysql.Error) and error.args else str(error)
