"""Posts failed runs to the URL in LIVETEE_WEBHOOK."""

import os
from collections.abc import Mapping
from typing import Any

import httpx

from livetee.errors import LiveteeError, print_error

WEBHOOK_VARIABLE = "LIVETEE_WEBHOOK"


def raise_if_failures(failures: Mapping[str, object]) -> None:
    if failures:
        raise LiveteeError("; ".join(f"{name}: {failure}" for name, failure in failures.items()))


def post_failure(flow_name: str, cause: str, run_id: str = "") -> None:
    if url := os.environ.get(WEBHOOK_VARIABLE):
        # Chat services show `text`, and treat these three characters as markup.
        text = f"livetee: {flow_name} failed: {cause}".translate(
            {ord("&"): "&amp;", ord("<"): "&lt;", ord(">"): "&gt;"}
        )
        message = {"text": text, "flow": flow_name, "run": run_id, "cause": cause}
        try:
            httpx.post(url, json=message, timeout=10).raise_for_status()
        except (httpx.HTTPError, httpx.InvalidURL) as error:  # the address is a secret
            print_error(f"the webhook in {WEBHOOK_VARIABLE} failed ({type(error).__name__})")


def _send_failure(flow: Any, flow_run: Any, state: Any) -> None:
    cause = str(state.data if isinstance(state.data, LiveteeError) else state.message)
    if flow_run.deployment_id:  # otherwise the CLI prints it
        print_error(f"{flow.name} failed: {cause}")
    post_failure(flow.name, cause, str(flow_run.id))


FAILURE_HOOKS: dict[str, Any] = {"on_failure": [_send_failure], "on_crashed": [_send_failure]}
