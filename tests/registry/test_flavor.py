import json
import sqlite3
import zipfile
from contextlib import closing

import httpx
import mlflow
import numpy as np
import pytest
from mlflow.pyfunc.scoring_server import invocations
from processes import free_port, is_responding, start_process

from livetee.prints.base_print import draw_base_print
from livetee.registry.flavor import save_model
from livetee.resources import BUNDLED_MOCKUP_DIRECTORY, BUNDLED_TEMPLATE_DIRECTORY


def test_mlflow_serves_a_version_of_a_moved_workspace_over_rest(onboarded_workspace, tmp_path):
    root, port = onboarded_workspace.root.rename(tmp_path / "moved here"), free_port()
    (directory,) = root.glob(".livetee/artifacts/designs/*/artifacts/model")
    # The stored paths name the fixture's original, which must remain for other tests.
    with closing(sqlite3.connect(root / ".livetee" / "mlflow.db")) as connection, connection:
        connection.execute(
            "UPDATE model_versions SET storage_location = replace(storage_location, '/first/', '/deleted/')"
        )
    command = ["mlflow", "models", "serve", "-m", "models:/design.waves@champion", "--env-manager", "local"]
    environment = {"MLFLOW_TRACKING_URI": f"sqlite:///{root}/.livetee/mlflow.db"}
    with start_process(
        [*command, "-h", "127.0.0.1", "-p", port], tmp_path, tmp_path / "log", environment
    ) as server:
        server.wait_until(lambda: is_responding(f"http://127.0.0.1:{port}/ping"))
        example = json.loads((directory / "serving_input_example.json").read_text())
        response = httpx.post(
            f"http://127.0.0.1:{port}/invocations", json=example, trust_env=False, timeout=60
        )
    photo, prediction = np.array(example["inputs"]), np.array(response.json()["predictions"])
    assert prediction.shape == photo.shape and np.abs(prediction - photo).mean() > 10

    *pins, wheel_path = (directory / "requirements.txt").read_text().splitlines()
    assert any(pin.startswith("onnxruntime==") for pin in pins) and not any("torch" in pin for pin in pins)
    assert "livetee/registry/flavor.py" in zipfile.ZipFile(directory / wheel_path).namelist()


@pytest.mark.parametrize("export_directory", [BUNDLED_MOCKUP_DIRECTORY, BUNDLED_TEMPLATE_DIRECTORY])
def test_a_model_with_named_inputs_accepts_its_own_serving_example(export_directory, tmp_path):
    save_model(tmp_path, export_directory, None)
    example = (tmp_path / "serving_input_example.json").read_text()
    model = mlflow.pyfunc.load_model(str(tmp_path))
    response = invocations(example, "application/json", model, model.metadata.get_input_schema())
    assert np.shape(json.loads(response.response)["predictions"]) == (128, 128, 3)
    if export_directory == BUNDLED_MOCKUP_DIRECTORY:
        inputs = {"photo": np.full((96, 96, 3), 90, np.uint8), "design": draw_base_print(32)}
        mask = np.pad(np.full((64, 64), 255, np.uint8), 16)
        for region in ({"box": (16, 16, 64, 64)}, {"mask": mask}):
            assert model.predict(inputs | region)[mask > 0].std() > 10
