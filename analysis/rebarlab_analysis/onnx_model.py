"""Running a network that is stored as ONNX, without PyTorch."""

import tempfile
from typing import Any

import onnxruntime
from numpy.typing import NDArray

from rebarlab.errors import InputError


class OnnxModel:
    def __init__(self, content: bytes, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        # A graph may name other files for its weights. Looked for in an empty folder, none is ever read.
        with tempfile.TemporaryDirectory() as empty:
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", empty)
            try:
                self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
            except Exception as error:  # onnxruntime's errors share no narrower base
                raise InputError(
                    "the model's network is damaged, or keeps its weights in another file: train it again"
                ) from error

    def run(self, **inputs: NDArray[Any]) -> list[NDArray[Any]]:
        return list(self._session.run(None, inputs))
