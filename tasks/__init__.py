"""One function of a workspace and a key for each stage of dvc.yaml."""
