import re
import uuid

import pytest
import torch
from safetensors.torch import load_file, save_file

from tools.graph import Graph


class Job(Graph):
    """A graph for the running server, with tensors in and out."""

    def __init__(self, server):
        super().__init__()
        self.server = server

    def tensor(self, value, rate=16_000):
        """Its outputs are AUDIO, IMAGE and MASK."""
        file = self.server.base / "input" / f"{uuid.uuid4()}.safetensors"
        save_file({"value": value.contiguous()}, file)
        return self.add("ReadTensor", file=str(file), rate=rate)

    def audio(self, *recordings):
        return self.tensor(torch.stack([r.samples for r in recordings]), recordings[0].rate)

    def image(self, *pictures):
        return self.tensor(torch.stack([p.channels.movedim(0, -1) for p in pictures])).out(1)

    def music_model(self, name="starter"):
        loader = self.add("AudioLDM2Loader", model=name)
        return {"model": loader, "vae": loader.out(2)}

    def unloadable_model(self):
        """A loader that fails if it runs: a name that comes by a wire is checked only then."""
        name = self.add("PrimitiveString", value="no such model")
        wire = self.add("ComfySwitchNode", switch=True, on_true=name, on_false=name)
        loader = self.add("AudioLDM2Loader", model=wire)
        return {"model": loader, "vae": loader.out(2)}

    def image_model(self):
        loader = self.add("GeodesicPixelModelLoader", model="starter")
        return {"model": loader, "vae": loader.out(1)}

    def loss(self, source, kind="Degrade", **task):
        return self.add("TaskLoss", measurement=self.add(kind, source=source, **task))

    def tensors(self, *values):
        nodes = [self.add("WriteTensor", value=v, name=str(uuid.uuid4())) for v in values]
        outputs = self.server.run(self.prompt(self.server))["outputs"]
        return [load_file(outputs[node.id]["tensor"][0])["value"] for node in nodes]

    def texts(self, *values):
        nodes = [self.add("PreviewAny", source=value) for value in values]
        outputs = self.server.run(self.prompt(self.server))["outputs"]
        return [outputs[node.id]["text"][0] for node in nodes]

    def report_on(self, node):
        """The report that a Restore node shows on itself, which is also its last output."""
        shown = self.add("PreviewAny", source=node.out(2))
        outputs = self.server.run(self.prompt(self.server))["outputs"]
        assert outputs[node.id]["geodesic_report"] == outputs[shown.id]["text"]
        return outputs[shown.id]["text"][0]

    def losses(self, *samplers):
        reports = self.texts(*(sampler.out(2) for sampler in samplers))
        return [float(re.search(r"Loss (\S+)\.", report)[1]) for report in reports]

    def assert_each_lowers_the_loss(self, methods, common):
        variants = [{"method": name} for name in methods if name != "ditto"]
        variants.append({"method": "dgg", "method__through_model": True})
        ditto = {"method": "ditto", "method__rounds": 5}  # Its unguided run is the one with η = 0.
        runs = [{"strength": 0}, {**ditto, "strength": 0}, ditto, *variants]
        unguided, plain_ddim, optimised, *guided = self.losses(
            *(self.add("GuidedSampler", **common, **settings) for settings in runs)
        )
        assert max(guided) < unguided
        assert optimised < plain_ddim


@pytest.fixture
def job(server):
    return Job(server)
