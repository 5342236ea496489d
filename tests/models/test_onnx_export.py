import pytest

from livetee.errors import LiveteeError
from livetee.models.onnx_export import check_export
from livetee.models.weights import load_weights
from livetee.resources import BUNDLED_WEIGHTS_DIRECTORY


@pytest.mark.parametrize("name", ["locator", "tracker", "finisher"])
def test_the_export_check_accepts_bundled_models_and_rejects_modified_ones(name):
    model = load_weights(BUNDLED_WEIGHTS_DIRECTORY / f"{name}.safetensors")
    assert check_export(model, BUNDLED_WEIGHTS_DIRECTORY / f"{name}.onnx") < 1e-4
    model.decoder.heads[0].weight.data *= 1.1
    with pytest.raises(LiveteeError, match="differs"):
        check_export(model, BUNDLED_WEIGHTS_DIRECTORY / f"{name}.onnx")
