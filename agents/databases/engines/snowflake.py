"""Snowflake. It has no read-only transaction, so beyond the parser only the role stops a write."""

import math
from collections.abc import Sequence
from typing import Any

import snowflake.connector
from snowflake.sqlalchemy.snowdialect import SnowflakeDialect

from agents.databases.catalog import Table
from agents.databases.config import Declaration
from agents.databases.engines.base import Connection, not_a_reader

ADMINISTRATORS = ("ACCOUNTADMIN", "ORGADMIN", "GLOBALORGADMIN", "SECURITYADMIN", "SYSADMIN", "USERADMIN")
READING = ("USAGE", "SELECT", "REFERENCES", "READ", "MONITOR")
READER = """\
CREATE ROLE threadcrew_reader;
GRANT USAGE ON WAREHOUSE your_warehouse TO ROLE threadcrew_reader;
GRANT USAGE ON DATABASE {database} TO ROLE threadcrew_reader;
GRANT USAGE ON ALL SCHEMAS IN DATABASE {database} TO ROLE threadcrew_reader;
GRANT SELECT ON ALL TABLES IN DATABASE {database} TO ROLE threadcrew_reader;
GRANT ROLE threadcrew_reader TO USER your_user;"""


class Engine(Connection):
    dialect = "snowflake"
    reserved_words = frozenset(map(str.lower, SnowflakeDialect.preparer.reserved_words))
    refused_functions = r"system\$.*|get_(ddl|presigned_url|query_operator_stats)|identifier|last_query_id|nextval"
    refused_words = ("into", "->>")  # The second chains statements.
    json_types = (5, 9, 10)  # VARIANT, OBJECT and ARRAY.
    naive_types, offset_types = "timestamp_ntz", "timestamp_tz"

    SET_ZONE = "ALTER SESSION SET TIMEZONE ="
    TABLES = """
        SELECT table_schema, table_name, coalesce(table_schema = current_schema(), false), table_type <> 'BASE TABLE',
               nullif(row_count, 0), comment
        FROM information_schema.tables WHERE table_schema <> 'INFORMATION_SCHEMA'"""
    COLUMNS = """
        SELECT table_schema, table_name, column_name, data_type, comment
        FROM information_schema.columns ORDER BY ordinal_position"""
    KEYS = ""

    def __init__(self, declared: Declaration, seconds: float) -> None:
        options = SnowflakeDialect().create_connect_args(declared.url)[1]
        self._reader = READER.format(database=options["database"])
        options |= {"autocommit": False, "login_timeout": math.ceil(declared.connect_timeout)}
        options["session_parameters"] = {
            "STATEMENT_TIMEOUT_IN_SECONDS": math.ceil(seconds),
            "MULTI_STATEMENT_COUNT": 1,
            "ROWS_PER_RESULTSET": 0,  # Any other default would cut a result in silence.
            "QUERY_TAG": "threadcrew",
        }
        self.connection = snowflake.connector.connect(**options)

    def begin(self) -> None:
        self.execute("USE SECONDARY ROLES NONE")  # By default a session has all of its user's roles at once.

    def about(self) -> Sequence[str]:
        ((database,),) = self.rows("SELECT current_database()")
        return "Snowflake", database, self.rows("SHOW PARAMETERS LIKE 'TIMEZONE'")[0][1]

    def cancel(self) -> None:
        self.execute(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({self.connection.session_id})")

    def tables(self, patterns: list[str] | None) -> list[Table]:
        self._refuse_writer()  # Here and not at each connection, since it takes a request for each role.
        return super().tables(patterns)

    def _refuse_writer(self) -> None:
        """Follows the roles that the session's role inherits. Every role has PUBLIC, which may write elsewhere."""
        ((role, database),) = self.rows("SELECT current_role(), current_database()")
        roles = [("ROLE", self.quote(role)), ("ROLE", "PUBLIC")]
        for kind, name in roles:  # It grows.
            if name.strip('"') in ADMINISTRATORS:
                raise not_a_reader(f"has the role {name}", self._reader)
            for _, privilege, on, target, *_ in self._grants(kind, name):
                inside = target.partition(".")[0].strip('"') == database and (on == "DATABASE" or "." in target)
                if privilege == "MANAGE GRANTS" or (inside and privilege not in READING):
                    raise not_a_reader(f"can do more than read ({privilege} on {target})", self._reader)
                inherited = privilege == "USAGE" and (on == "ROLE" or (on == "DATABASE_ROLE" and inside))
                if inherited and (parent := (on.replace("_", " "), target)) not in roles:
                    roles.append(parent)

    def _grants(self, kind: str, name: str) -> list[Any]:
        try:
            return self.rows(f"SHOW GRANTS TO {kind} {name}")
        except snowflake.connector.ProgrammingError:  # The server's refusal. Any other failure is raised.
            unseen = f"may be able to write, since Snowflake would not show the grants of {name}"
            raise not_a_reader(unseen, self._reader) from None

    def functions(self) -> list[tuple[str, bool]]:
        return [(row[1], False) for row in self.rows("SHOW USER FUNCTIONS")]

    @classmethod
    def fold(cls, name: str, quoted: bool = True) -> str:
        return name if quoted else name.encode().upper().decode()
