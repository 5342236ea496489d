"""Keeps requests to this machine's servers away from an HTTP proxy."""

import os

LOOPBACK_HOSTS = ("localhost", "127.0.0.1")


def exempt_loopback_from_proxy() -> None:
    """For this process and its children. Libraries differ in which spelling of the variable they prefer."""
    hosts = f"{os.environ.get('no_proxy', '')},{os.environ.get('NO_PROXY', '')}".split(",")
    hosts = [host.strip() for host in hosts if host.strip()]
    if "*" not in hosts and any(name.lower() in ("http_proxy", "all_proxy") for name in os.environ):
        value = ",".join(dict.fromkeys([*hosts, *LOOPBACK_HOSTS]))
        os.environ.update(no_proxy=value, NO_PROXY=value)
