"""Creation and relocation of a workspace's SQLite store."""

import sqlite3
from contextlib import closing
from pathlib import Path

import mlflow
from filelock import FileLock

from livetee.utils.atomic_write import write_atomically

LOCATION_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "model_versions": "storage_location",
}


def create_database(path: Path) -> None:
    """Atomic, because MLflow cannot open a database whose creation was interrupted."""
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            with write_atomically(path) as temporary_path:
                uri = f"sqlite:///{temporary_path}"
                mlflow.MlflowClient(uri, uri).search_experiments()


def relocate_artifacts(database: Path, old_uri: str, new_uri: str) -> None:
    """MLflow stores absolute paths and has no call to change them, but a workspace may be moved or copied."""
    with closing(sqlite3.connect(database)) as connection, connection:
        for table, column in LOCATION_COLUMNS.items():
            connection.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old_uri, new_uri))
