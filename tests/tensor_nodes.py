"""Nodes that carry exact tensors between a test and its server."""

from pathlib import Path

import folder_paths
from safetensors.torch import load_file, save_file


class ReadTensor:
    FUNCTION, RETURN_TYPES = "read", ("AUDIO", "IMAGE", "MASK")

    @classmethod
    def INPUT_TYPES(cls):
        return {
            "required": {"file": ("STRING",), "rate": ("INT", {"default": 16_000, "max": 10**6})}
        }

    def read(self, file, rate):
        tensor = load_file(file)["value"].clone()
        return {"waveform": tensor, "sample_rate": rate}, tensor, tensor


class WriteTensor:
    FUNCTION, RETURN_TYPES, OUTPUT_NODE = "write", (), True

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"value": ("*",), "name": ("STRING",)}}

    def write(self, value, name):
        if isinstance(value, dict):
            value = value.get("waveform", value.get("samples"))
        file = Path(folder_paths.get_input_directory()) / f"{name}.safetensors"
        save_file({"value": value.contiguous().cpu()}, file)
        return {"ui": {"tensor": [str(file)]}}


NODE_CLASS_MAPPINGS = {"ReadTensor": ReadTensor, "WriteTensor": WriteTensor}
