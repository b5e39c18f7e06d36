"""The SQLAlchemy 2 dialect: `sluice://HOST:PORT`, or `sluice+https://:TOKEN@HOST:PORT`."""

import re
import warnings
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from sqlalchemy import exc, types
from sqlalchemy.dialects import registry
from sqlalchemy.engine import URL, Connection, default, reflection
from sqlalchemy.sql import compiler

from sluice import dbapi
from sluice.errors import NotFoundError, TransportError

FLOAT32_BITS = 24
DEFAULT_SCHEMA = "main"
MORE_RESERVED_WORDS = """
    anti asof at by collation concurrently describe exists fetch glob if interval lambda lateral
    pivot pivot_longer pivot_wider positional qualify recursive returning semi show summarize
    tablesample unpack unpivot values variadic window with
"""

_TYPES: dict[str, types.TypeEngine[Any]] = {
    "BOOLEAN": types.BOOLEAN(),
    **dict.fromkeys(["TINYINT", "UTINYINT", "SMALLINT"], types.SMALLINT()),
    **dict.fromkeys(["USMALLINT", "INTEGER"], types.INTEGER()),
    **dict.fromkeys(["UINTEGER", "BIGINT", "UBIGINT", "HUGEINT", "UHUGEINT"], types.BIGINT()),
    "FLOAT": types.REAL(),
    "DOUBLE": types.DOUBLE(),
    **dict.fromkeys(["VARCHAR", "JSON", "UUID"], types.VARCHAR()),
    "BLOB": types.BLOB(),
    "DATE": types.DATE(),
    "TIME": types.TIME(),
    **{f"TIMESTAMP{unit}": types.TIMESTAMP() for unit in ("", "_S", "_MS", "_NS")},
    "TIMESTAMP WITH TIME ZONE": types.TIMESTAMP(timezone=True),
}


def _type_of(name: str) -> types.TypeEngine[Any]:
    """A struct has no type of SQLAlchemy's, and its values pass through as dicts."""
    if name.endswith("[]"):
        element = name.rstrip("[]")
        return types.ARRAY(_type_of(element), dimensions=(len(name) - len(element)) // 2)
    if digits := re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", name):
        return types.DECIMAL(int(digits[1]), int(digits[2]))
    return _TYPES[name].copy() if name in _TYPES else types.NullType()


class Preparer(compiler.IdentifierPreparer):
    reserved_words = compiler.RESERVED_WORDS | set(MORE_RESERVED_WORDS.split())


class Numeric(types.Numeric[Any]):
    def result_processor(self, dialect: Any, coltype: Any) -> Any:
        # Arithmetic on decimals may give a float, as `/` does.
        if not self.asdecimal:
            return lambda value: None if value is None else float(value)
        digits = f".{self._effective_decimal_return_scale}f"
        return lambda value: Decimal(format(value, digits)) if type(value) is float else value


class TypeCompiler(compiler.GenericTypeCompiler):
    def _text(self, type_: Any, **_: Any) -> str:
        return "VARCHAR"

    visit_CHAR = visit_NCHAR = visit_VARCHAR = visit_NVARCHAR = visit_TEXT = visit_CLOB = _text

    visit_JSON = _text

    def visit_BINARY(self, type_: Any, **_: Any) -> str:
        return "BLOB"

    visit_VARBINARY = visit_BINARY

    def visit_FLOAT(self, type_: Any, **_: Any) -> str:
        return "FLOAT" if type_.precision and type_.precision <= FLOAT32_BITS else "DOUBLE"

    def visit_DECIMAL(self, type_: Any, **_: Any) -> str:
        # A bare DECIMAL would keep three places.
        scale = (0 if type_.precision else 18) if type_.scale is None else type_.scale
        return f"DECIMAL({type_.precision or 38}, {scale})"

    visit_NUMERIC = visit_DECIMAL

    def visit_TIMESTAMP(self, type_: Any, **_: Any) -> str:
        return "TIMESTAMPTZ" if type_.timezone else "TIMESTAMP"

    visit_DATETIME = visit_TIMESTAMP

    def visit_ARRAY(self, type_: Any, **options: Any) -> str:
        return self.process(type_.item_type, **options) + "[]" * (type_.dimensions or 1)


class Compiler(compiler.SQLCompiler):
    def limit_clause(self, select: Any, **options: Any) -> str:
        clauses = {"LIMIT": select._limit_clause, "OFFSET": select._offset_clause}
        return "".join(
            f"\n {word} {self.process(clause, **options)}"
            for word, clause in clauses.items()
            if clause is not None
        )

    def visit_insert(self, insert_stmt: Any, *arguments: Any, **options: Any) -> Any:
        text = super().visit_insert(insert_stmt, *arguments, **options)  # type: ignore[no-untyped-call]
        key = getattr(insert_stmt.table, "autoincrement_column", None)
        columns = text.partition(") VALUES")[0].partition(") SELECT")[0]
        if key is not None and self.preparer.format_column(key) not in columns:
            raise exc.CompileError(f"Sluice does not number rows. Give {key} a value.")
        return text

    def for_update_clause(self, select: Any, **_: Any) -> str:
        raise exc.CompileError("Sluice has no transactions, so it cannot lock rows.")

    def visit_empty_set_expr(self, element_types: Any, **_: Any) -> str:
        return f"SELECT {', '.join(['NULL'] * len(element_types))} WHERE false"

    def visit_now_func(self, function: Any, **_: Any) -> str:
        return "now()"

    def visit_char_length_func(self, function: Any, **options: Any) -> str:
        return f"length{self.function_argspec(function, **options)}"

    def visit_aggregate_strings_func(self, fn: Any, **options: Any) -> Any:
        named = {**options, "use_function_name": "string_agg"}
        return super().visit_aggregate_strings_func(fn, **named)  # type: ignore[no-untyped-call]

    def visit_regexp_match_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return self._regexp("regexp_matches", binary, options)

    def visit_not_regexp_match_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return self._regexp("NOT regexp_matches", binary, options)

    def visit_regexp_replace_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return self._regexp("regexp_replace", binary, options)

    def visit_getitem_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        return f"{self.process(binary.left, **options)}[{self.process(binary.right, **options)}]"

    def visit_bitwise_xor_op_binary(self, binary: Any, operator: Any, **options: Any) -> str:
        # `^` is a power.
        return (
            f"xor({self.process(binary.left, **options)}, {self.process(binary.right, **options)})"
        )

    def _regexp(self, function: str, binary: Any, options: Any) -> str:
        arguments = [self.process(side, **options) for side in (binary.left, binary.right)]
        if flags := binary.modifiers["flags"]:
            arguments.append(self.render_literal_value(flags, types.String()))
        return f"{function}({', '.join(arguments)})"


class DDLCompiler(compiler.DDLCompiler):
    """The server refuses what it would not enforce. The ORM needs keys, so they are left out."""

    def create_table_constraints(self, table: Any, *_: Any, **__: Any) -> str:
        kinds = {type(each).__name__ for each in table.constraints if len(each) or each.name}
        kinds |= {"NOT NULL" for column in table.columns if not column.nullable}
        if kinds:
            _warn(f"The table {table.name} is created without its {', '.join(sorted(kinds))}")
        return ""

    def get_column_specification(self, column: Any, **options: Any) -> str:
        written: str = super().get_column_specification(column, **options)
        return written.removesuffix(" NOT NULL")

    def visit_create_index(self, create: Any, *_: Any, **__: Any) -> str:
        if create.element.unique:
            _warn(f"The unique index {create.element.name} is not created")
        return ""

    def visit_drop_index(self, drop: Any, **_: Any) -> str:
        return ""


def _warn(outcome: str) -> None:
    warnings.warn(
        f"{outcome}, because Sluice enforces no constraints.", dbapi.Warning, stacklevel=2
    )


class Dialect(default.DefaultDialect):
    name = "sluice"
    driver = "http"
    preparer = Preparer
    statement_compiler = Compiler
    ddl_compiler = DDLCompiler
    type_compiler_cls = TypeCompiler
    colspecs = {types.Numeric: Numeric, types.Float: types.Float}

    supports_statement_cache = True
    supports_alter = False
    supports_native_boolean = True
    supports_native_decimal = True
    supports_multivalues_insert = True
    supports_empty_insert = False
    postfetch_lastrowid = False
    div_is_floordiv = False
    max_identifier_length = 200
    _json_serializer = _json_deserializer = None  # the standard library's

    @classmethod
    def import_dbapi(cls) -> Any:
        return dbapi

    def create_connect_args(self, url: URL) -> tuple[list[Any], dict[str, Any]]:
        if url.database or url.query.keys() - {"ca_file"}:
            raise exc.ArgumentError(
                "The URL must look like sluice://localhost:8080, or "
                "sluice+https://:TOKEN@HOST:PORT with perhaps ?ca_file=PATH."
            )
        port = url.port or (8080 if self.driver == "http" else None)
        address = URL.create(self.driver, host=url.host or "localhost", port=port)
        return [str(address)], {"token": url.password, **url.query}

    def do_execute(self, cursor: Any, statement: str, parameters: Any, context: Any = None) -> None:
        if statement.strip():  # which an index's is not
            cursor.execute(statement, parameters)

    def do_rollback(self, dbapi_connection: Any) -> None:
        if dbapi_connection.expects_autocommit:
            return
        # SQLAlchemy rolls back while it handles another error, which one of ours would hide.
        try:
            dbapi_connection.rollback()
        except dbapi.NotSupportedError as error:
            warnings.warn(f"Nothing was rolled back. {error}", dbapi.Warning, stacklevel=2)

    def is_disconnect(self, e: Any, connection: Any, cursor: Any) -> bool:
        return isinstance(e, dbapi.InterfaceError) or isinstance(e.__cause__, TransportError)

    def get_isolation_level_values(self, dbapi_conn: Any) -> Any:
        return ["AUTOCOMMIT"]

    def get_isolation_level(self, dbapi_connection: Any) -> Any:
        return "AUTOCOMMIT"

    def set_isolation_level(self, dbapi_connection: Any, level: Any) -> None:
        dbapi_connection.expects_autocommit = True

    def reset_isolation_level(self, dbapi_conn: Any) -> None:
        dbapi_conn.expects_autocommit = self._on_connect_isolation_level is not None

    def detect_autocommit_setting(self, dbapi_conn: Any) -> bool:
        return True

    def _get_default_schema_name(self, connection: Connection) -> str:
        return DEFAULT_SCHEMA

    def _names(self, connection: Connection, schema: str | None, *kinds: str) -> list[str]:
        rows = connection.exec_driver_sql(
            "select table_name, table_type from information_schema.tables "
            "where lower(table_schema) = lower(?) order by table_name",
            (schema or DEFAULT_SCHEMA,),
        )
        return [name for name, kind in rows if kind in kinds]

    @reflection.cache
    def get_schema_names(self, connection: Connection, **_: Any) -> list[str]:
        query = "select schema_name from information_schema.schemata order by schema_name"
        return list(connection.exec_driver_sql(query).scalars())

    @reflection.cache
    def get_table_names(self, connection: Connection, schema: str | None = None, **_: Any) -> Any:
        return self._names(connection, schema, "BASE TABLE")

    @reflection.cache
    def get_view_names(self, connection: Connection, schema: str | None = None, **_: Any) -> Any:
        return self._names(connection, schema, "VIEW")

    @reflection.cache
    def has_table(
        self, connection: Connection, table_name: str, schema: str | None = None, **_: Any
    ) -> bool:
        return table_name.lower() in map(
            str.lower, self._names(connection, schema, "BASE TABLE", "VIEW")
        )

    @reflection.cache
    def get_columns(
        self, connection: Connection, table_name: str, schema: str | None = None, **_: Any
    ) -> Any:
        quote = self.identifier_preparer.quote_identifier
        name = ".".join(quote(part) for part in (schema, table_name) if part)
        try:
            rows = connection.exec_driver_sql(f"describe {name}").mappings().all()
        except exc.ProgrammingError as error:
            if error.orig and isinstance(error.orig.__cause__, NotFoundError):
                raise exc.NoSuchTableError(table_name) from error
            raise
        return [
            {
                "name": row["column_name"],
                "type": _type_of(row["column_type"]),
                "nullable": row["null"] != "NO",
                "default": row["default"],
                "autoincrement": False,
            }
            for row in rows
        ]

    def get_view_definition(
        self, connection: Connection, view_name: str, schema: str | None = None, **_: Any
    ) -> str:
        definition = connection.exec_driver_sql(
            "select view_definition from information_schema.views "
            "where lower(table_schema) = lower(?) and lower(table_name) = lower(?)",
            (schema or DEFAULT_SCHEMA, view_name),
        ).first()
        if definition is None:
            raise exc.NoSuchTableError(view_name)
        return str(definition[0])

    def get_pk_constraint(
        self, connection: Connection, table_name: str, schema: str | None = None, **options: Any
    ) -> Any:
        self.get_columns(connection, table_name, schema, **options)  # which fails if it is missing
        return reflection.ReflectionDefaults.pk_constraint()

    def _get_nothing(
        self, connection: Connection, table_name: str, schema: str | None = None, **options: Any
    ) -> Any:
        self.get_columns(connection, table_name, schema, **options)
        return []

    get_foreign_keys = get_indexes = get_unique_constraints = get_check_constraints = _get_nothing


class HttpsDialect(Dialect):
    driver = "https"
    supports_statement_cache = True


def bulk_insert(table: Any, connection: Connection, names: list[str], rows: Iterable[Any]) -> int:
    """A `method` for pandas's `to_sql`, which spares SQLAlchemy's two dicts for each row."""
    dialect = connection.dialect
    kinds = [table.table.columns[name].type.dialect_impl(dialect) for name in names]
    processors = [kind.bind_processor(dialect) for kind in kinds]
    if any(processors):
        columns = zip(processors, zip(*rows, strict=True), strict=True)
        rows = zip(
            *(map(each, values) if each else values for each, values in columns), strict=True
        )
    statement = table.table.insert().compile(dialect=dialect, column_keys=names)
    return connection.exec_driver_sql(str(statement), list(rows)).rowcount


# For a copy that is on the path but not installed, and so has no entry points.
registry.register("sluice", __name__, "Dialect")
registry.register("sluice.http", __name__, "Dialect")
registry.register("sluice.https", __name__, "HttpsDialect")
