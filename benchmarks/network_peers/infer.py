"""Runs one ONNX network whenever it is asked to, so that it can take turns with Mullion.

    infer.py onnxruntime|openvino THREADS MODEL INPUT FOLDER

INPUT is a .npy file, whose shape replaces the model's. It writes output k to FOLDER/k.npy, and
prints its library's version. From then on it runs once for each line that it reads, and answers
with an empty line.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx

sys.path.append(str(Path(__file__).parents[1] / "photo_peers"))
from turns import take_turns

Peer = tuple[str, Callable[[], list[Any]]]  # Its version, and the timed call.


def resized_model(path: str, shape: tuple[int, ...]) -> tuple[bytes, str]:
    """Returns the model for an input of this shape, and that input's name."""
    model = onnx.load(path)
    stored = {tensor.name for tensor in model.graph.initializer}
    source = next(value for value in model.graph.input if value.name not in stored)
    # A weight that is also listed as an input could be replaced, so the peers would not fold it.
    for value in [value for value in model.graph.input if value.name in stored]:
        model.graph.input.remove(value)
    model.ir_version = max(model.ir_version, 4)
    for dim, extent in zip(source.type.tensor_type.shape.dim, shape, strict=True):
        dim.dim_value = extent
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    return model.SerializeToString(), source.name


def onnx_runtime(model: bytes, feed: dict[str, Any], threads: int) -> Peer:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Its threads would go on spinning after a run, into the next runner's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return onnxruntime.__version__, lambda: session.run(None, feed)


def open_vino(model: bytes, feed: dict[str, Any], threads: int) -> Peer:
    import openvino

    core = openvino.Core()
    # By default it computes in bf16 where the CPU can.
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()

    def infer() -> list[Any]:
        return list(request.infer(feed, share_inputs=True, share_outputs=True).to_tuple())

    return openvino.__version__.split("-")[0], infer


def main() -> None:
    peer, threads, path, source, folder = sys.argv[1:]
    values = np.load(source)
    model, name = resized_model(path, values.shape)
    start = {"onnxruntime": onnx_runtime, "openvino": open_vino}[peer]
    version, infer = start(model, {name: values}, int(threads))
    for k, result in enumerate(infer()):
        np.save(Path(folder) / f"{k}.npy", result)
    take_turns(version, infer)


if __name__ == "__main__":
    main()
