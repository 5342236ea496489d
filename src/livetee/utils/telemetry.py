"""Disables the telemetry of libraries, in this process and its children."""

import os

OPT_OUT_VARIABLES = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "ORT_DISABLE_TELEMETRY": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}


def disable_telemetry() -> None:
    """Must run before those libraries are imported. Keeps any value that the user set."""
    for name, value in OPT_OUT_VARIABLES.items():
        os.environ.setdefault(name, value)
