"""Prometheus metrics and drift detection."""
