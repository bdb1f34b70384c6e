"""Snowflake. It has no read-only transaction, so beyond the parser only the role stops a write."""

import math

import snowflake.connector
from snowflake.sqlalchemy.snowdialect import SnowflakeDialect

from agents.databases.catalog import Table
from agents.databases.config import Declaration
from agents.databases.engines.base import Connection, not_a_reader

ADMINISTRATORS = ("ACCOUNTADMIN", "ORGADMIN", "GLOBALORGADMIN", "SECURITYADMIN", "SYSADMIN", "USERADMIN")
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

    ABOUT = "SELECT 'Snowflake', current_database()"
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
        ((role,),) = self.rows("SELECT current_role()")
        if role in ADMINISTRATORS:
            raise not_a_reader(f"has the role {role}", self._reader)

    def cancel(self) -> None:
        self.execute(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({self.connection.session_id})")

    def tables(self, patterns: list[str] | None) -> list[Table]:
        # Asked here and not at each connection, since it needs a running warehouse.
        if self.rows("SELECT 1 FROM information_schema.tables WHERE table_owner = current_role() LIMIT 1"):
            raise not_a_reader("owns tables", self._reader)
        return super().tables(patterns)

    def functions(self) -> list[tuple[str, bool]]:
        return [(row[1], False) for row in self.rows("SHOW USER FUNCTIONS")]

    @classmethod
    def fold(cls, name: str, quoted: bool = True) -> str:
        return name if quoted else name.encode().upper().decode()
