"""A connection to an MLflow store that fails within seconds, and with a LiveteeError."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import mlflow
import requests
import sqlalchemy
from sqlalchemy.exc import OperationalError, SQLAlchemyError

from livetee.errors import LiveteeError
from livetee.utils.proxy import exempt_loopback_from_proxy

logging.getLogger("mlflow").setLevel(logging.ERROR)
logging.getLogger("urllib3").setLevel(logging.ERROR)
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # by default it retries for four minutes
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")

CONNECT_TIMEOUT_SECONDS = 5


class MissingResourceError(LiveteeError):
    """The store has no such run, model or version."""


@contextmanager
def translate_errors(uri: str) -> Iterator[None]:
    try:
        yield
    except (mlflow.MlflowException, SQLAlchemyError, requests.RequestException, ImportError) as error:
        is_unreachable = isinstance(error.__context__, requests.ConnectionError)
        cause = "it is unreachable" if is_unreachable else str(error)[:300]
        is_missing = getattr(error, "error_code", None) == "RESOURCE_DOES_NOT_EXIST"
        raise (MissingResourceError if is_missing else LiveteeError)(
            f"MLflow at {uri} failed: {cause}"
        ) from None


def _check_reachable(uri: str) -> None:
    """MLflow itself waits two minutes for a silent server, and retries a database for as long."""
    try:
        if uri.startswith("http"):
            with suppress(requests.exceptions.SSLError):  # MLflow has its own certificate settings
                requests.get(f"{uri.rstrip('/')}/health", timeout=CONNECT_TIMEOUT_SECONDS)
        elif uri.startswith(("postgresql", "mysql", "sqlite")):
            options = {} if uri.startswith("sqlite") else {"connect_timeout": CONNECT_TIMEOUT_SECONDS}
            sqlalchemy.create_engine(
                uri, connect_args=options, poolclass=sqlalchemy.NullPool
            ).connect().close()
    except (requests.ConnectionError, requests.Timeout, OperationalError) as error:
        detail = f" ({str(error.orig).splitlines()[0]})" if isinstance(error, OperationalError) else ""
        raise LiveteeError(
            f"MLflow at {uri} failed: it is unreachable{detail}; start it, or correct MLFLOW_TRACKING_URI"
        ) from None


class StoreConnection:
    """An MlflowClient whose errors become LiveteeError."""

    def __init__(self, uri: str, is_local: bool) -> None:
        self._uri = uri
        exempt_loopback_from_proxy()
        with translate_errors(uri):
            if not is_local:
                _check_reachable(uri)
            self._client = mlflow.MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI") or uri)

    def __getattr__(self, name: str) -> Any:
        return translate_errors(self._uri)(getattr(self._client, name))
