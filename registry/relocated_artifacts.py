"""An MLflow plugin that finds a workspace's artifacts after the workspace was moved or copied.

MLflow stores absolute paths. For any other store, this class behaves as MLflow's own.
"""

from pathlib import Path

from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

DATABASE_SUFFIX, ARTIFACT_INFIX = "/.livetee/mlflow.db", "/.livetee/artifacts/"


class RelocatedArtifactRepository(LocalArtifactRepository):
    def __init__(
        self, artifact_uri: str, tracking_uri: str | None = None, registry_uri: str | None = None
    ) -> None:
        _, infix, relative_uri = artifact_uri.rpartition(ARTIFACT_INFIX)
        if infix:
            import mlflow  # which is still loading when it imports this module

            store_uri = tracking_uri or mlflow.get_tracking_uri()
            database = Path(store_uri.removeprefix("sqlite:///")).absolute()
            if store_uri.startswith("sqlite:///") and database.as_posix().endswith(DATABASE_SUFFIX):
                artifact_uri = f"{database.with_name('artifacts').as_uri()}/{relative_uri}"
        super().__init__(artifact_uri, tracking_uri, registry_uri)
