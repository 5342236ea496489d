"""Logs, registers and promotes models in MLflow."""
