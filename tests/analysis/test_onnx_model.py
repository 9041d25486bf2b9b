import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from rebarlab.errors import InputError
from rebarlab_analysis.onnx_model import OnnxModel

WEIGHTS = np.arange(1000, dtype=np.float32)


def adder():
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1000]) for name in "xy")
    nodes = [helper.make_node("Add", ["x", "w"], ["y"])]
    graph = helper.make_graph(nodes, "adder", [x], [y], [numpy_helper.from_array(WEIGHTS, "w")])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def test_a_network_runs():
    (y,) = OnnxModel(adder().SerializeToString()).run(x=np.ones(1000, np.float32))
    np.testing.assert_array_equal(y, WEIGHTS + 1)


def test_a_network_cannot_pull_in_a_file_from_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(adder(), "adder.onnx", save_as_external_data=True, location="weights.bin")
    assert (tmp_path / "weights.bin").stat().st_size == WEIGHTS.nbytes
    with pytest.raises(InputError, match="another file"):
        OnnxModel((tmp_path / "adder.onnx").read_bytes())
