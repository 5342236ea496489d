"""Prefect flows. They run and retry the stages of dvc.yaml; DVC decides which are stale."""
