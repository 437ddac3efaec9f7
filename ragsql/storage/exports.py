"""A collection as a file: a ZIP archive of a manifest, and of each table's rows.

sql/collections/exports.sql says what those are. The archive has a checksum for each, and ends with
its directory, so one that is damaged or cut is known before the database is touched.
"""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import psycopg

from ragsql.aliases import Json
from ragsql.database.connection import Database
from ragsql.database.copying import copy_in, copy_out
from ragsql.database.files import replacing
from ragsql.errors import Error
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection

log = logging.getLogger(__name__)

_MANIFEST = "ragsql-export.json"
_NAME_AT = 30  # Where a ZIP archive has its first member's name.
_LONGEST_MANIFEST = 1 << 20  # Bytes.
_VECTORS = "vectors", "model_pieces", "model_matrices"  # They barely shrink.
_WHICH_FILE = "Name a file that `ragsql collections export` wrote."


def export(collection: Collection, file: Path, with_weights: bool) -> None:
    """As the collection is at one moment. It keeps no search or write waiting."""
    with (
        replacing(file, "export", _is_export) as partial,
        ZipFile(partial, "w", compresslevel=1) as archive,
        collection.database.for_upkeep().snapshot() as cursor,
    ):
        [plan] = cursor.rows(*sql.begin_export(c=collection.key, with_weights=with_weights))
        archive.writestr(_MANIFEST, json.dumps(plan["manifest"], indent=2))
        for part, statement in plan["statements"].items():
            archive.compression = ZIP_STORED if part in _VECTORS else ZIP_DEFLATED
            with archive.open(part, "w", force_zip64=True) as member:
                copy_out(cursor, statement, member)


def import_(database: Database, file: Path, name: str | None) -> str:
    """All or nothing. Returns the collection's name."""
    with _opened(file) as (archive, manifest):
        collection = Collection(database, manifest["collection"]["name"] if name is None else name)
        with database.for_upkeep().transaction() as cursor, _refusing_bad_rows(file):
            [plan] = cursor.rows(*sql.begin_import(manifest=manifest, name=collection.name))
            for part in plan["parts"]:
                given = {"c": collection.key, "model": plan["model"], "part": part}
                with archive.open(part) as member:
                    copy_in(cursor, cursor.value(*sql.begin_part(**given)), member)
                cursor.execute(*sql.end_part(**given, manifest=manifest))
            tables = cursor.value(*sql.end_import(c=collection.key, manifest=manifest))
    database.vacuum(tables)
    if (setup := collection.setup()).wants_weights and not setup.embeds_in_sql:
        try:
            collection.complete_embedder()
        except Error as error:
            log.warning(
                "SQL clients get only keyword search until the weights are loaded: %s", error
            )
    return collection.name


def _is_export(start: bytes) -> bool:
    return start.startswith(b"PK") and start.startswith(_MANIFEST.encode(), _NAME_AT)


@contextmanager
def _opened(file: Path) -> Iterator[tuple[ZipFile, Json]]:
    try:
        stream = file.open("rb")
    except OSError as error:
        raise Error(f"can't read {file}: {error.strerror}", _WHICH_FILE) from error
    with stream:
        yield _checked(file, stream)


def _checked(file: Path, stream: BinaryIO) -> tuple[ZipFile, Json]:
    if not stream.seekable():
        raise Error(f"{file} is a pipe", "Save the export as a file, and name that.")
    if not _is_export(stream.read(_NAME_AT + len(_MANIFEST))):
        raise Error(f"{file} is no export of a collection", _WHICH_FILE)
    try:
        if broken := (archive := ZipFile(stream)).testzip():
            raise BadZipFile(broken)
        with archive.open(_MANIFEST) as member:
            manifest = json.loads(member.read(_LONGEST_MANIFEST))
        if not isinstance(manifest["collection"]["name"], str):
            raise BadZipFile(_MANIFEST)
    except Exception as error:  # What zipfile raises depends on which byte is wrong.
        raise _damaged(file) from error
    return archive, manifest


@contextmanager
def _refusing_bad_rows(file: Path) -> Iterator[None]:
    """For an archive that is whole, but lacks a part or has rows that don't fit."""
    try:
        yield
    except psycopg.errors.InvalidParameterValue:
        raise  # SQL has said what is wrong.
    except (KeyError, BadZipFile, psycopg.DataError, psycopg.IntegrityError) as error:
        raise _damaged(file) from error


def _damaged(file: Path) -> Error:
    return Error(
        f"{file} is cut short or damaged, so nothing was imported", "Copy or export it again."
    )
