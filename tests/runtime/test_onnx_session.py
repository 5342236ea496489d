import numpy as np
import pytest

from livetee.resources import BUNDLED_WEIGHTS_DIRECTORY
from livetee.runtime import onnx_session

OTHER_PROVIDER = "AzureExecutionProvider"  # present in every build; delegates these models to the CPU


@pytest.mark.parametrize(
    ("slowdown", "expected_provider"), [(0.001, OTHER_PROVIDER), (1000, onnx_session.CPU)]
)
def test_another_provider_is_selected_only_if_it_is_faster(monkeypatch, slowdown, expected_provider):
    measure_time = onnx_session._measure_typical_time
    monkeypatch.setattr(onnx_session, "GPU_PROVIDERS", {OTHER_PROVIDER: {}})
    monkeypatch.setattr(
        onnx_session,
        "_measure_typical_time",
        lambda session: measure_time(session) * slowdown ** (OTHER_PROVIDER in session.get_providers()),
    )
    locator = onnx_session.Network(BUNDLED_WEIGHTS_DIRECTORY / "locator.onnx")
    assert locator._session.get_providers()[0] == expected_provider
    assert np.allclose(locator(np.zeros((3, 64, 64), np.uint8))[0].sum(axis=-1), 1)
