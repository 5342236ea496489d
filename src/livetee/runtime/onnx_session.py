"""An exported network in ONNX Runtime."""

import threading
from contextlib import nullcontext, suppress
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from livetee.errors import LiveteeError
from livetee.utils.timing import measure_milliseconds

FORMAT = "1"
CPU, DIRECTML = "CPUExecutionProvider", "DmlExecutionProvider"
GPU_PROVIDERS: dict[str, dict[str, str]] = {  # all in float32, which uv precision requires
    "CUDAExecutionProvider": {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"},
    "CoreMLExecutionProvider": {"ModelFormat": "MLProgram", "MLComputeUnits": "CPUAndGPU"},
    DIRECTML: {},
}


def to_chw(*images: np.ndarray) -> np.ndarray:
    """Stacks (H, W) and (H, W, C) images of one type as (channels, H, W)."""
    stack = np.empty((sum(image[0, 0].size for image in images), *images[0].shape[:2]), images[0].dtype)
    planes = iter(stack)
    for image in images:
        cv2.split(image, list(islice(planes, image[0, 0].size)))
    return stack


def _create_session(path: Path, threads: int, *providers: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(threads, cv2.getNumberOfCPUs())
    options.log_severity_level = 4
    options.enable_mem_pattern = False  # input sizes change with every frame
    # Threads that busy-wait between runs would slow down OpenCV and the codec.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    configured_providers = [(provider, GPU_PROVIDERS[provider]) for provider in providers]
    return onnxruntime.InferenceSession(path, options, [*configured_providers, CPU], enable_fallback=False)


def _measure_typical_time(session: onnxruntime.InferenceSession) -> float:
    """The median latency in milliseconds when the input size changes on every call, as in video."""
    times = []
    for side in (224, 256, 288, 192, 320):  # the locator needs multiples of 32
        inputs = {
            node.name: np.zeros(
                [side if isinstance(length, str) else length for length in node.shape],
                np.uint8 if node.type == "tensor(uint8)" else np.float32,
            )
            for node in session.get_inputs()
        }
        times.append(measure_milliseconds(session.run, None, inputs))
    return float(np.median(times))


class Network:
    def __init__(self, path: Path, threads: int = 4, gpu: bool = True) -> None:
        """Uses a GPU provider if `gpu` allows it, one is installed, and it proves faster than the CPU."""
        try:
            self._session = _create_session(path, threads)
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise LiveteeError(f"cannot load the model {path}: {error}") from None
        if self._session.get_modelmeta().custom_metadata_map.get("livetee_format") != FORMAT:
            raise LiveteeError(
                f"{path} is not a model in livetee's format {FORMAT}; upgrade livetee to use it"
            )
        for provider in GPU_PROVIDERS.keys() & onnxruntime.get_available_providers() if gpu else ():
            with suppress(Exception):  # installed, but with no device or driver
                self._session = min(
                    self._session, _create_session(path, threads, provider), key=_measure_typical_time
                )
        # DirectML allows one thread at a time in a session.
        self._lock = threading.Lock() if DIRECTML in self._session.get_providers() else nullcontext()
        self.input_shape = self._session.get_inputs()[0].shape[1:]
        self._input_names = [node.name for node in self._session.get_inputs()]

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """Runs one sample, with no batch axis. The first input is (channels, H, W) uint8."""
        batch = {name: values[None] for name, values in zip(self._input_names, inputs, strict=True)}
        with self._lock:
            return [output[0] for output in self._session.run(None, batch)]
