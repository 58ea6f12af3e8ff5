"""Every task, method and model family on the strict device, with ample and with tight memory.

The device cannot be uninstalled, so test_device.py runs this file in a process of its own.
"""

from functools import cache
from itertools import cycle, product

import folder_paths
import pytest
import small_models
import strict_device
import torch
import transformers
from comfy import model_management
from nodes import KSampler
from torch.utils._python_dispatch import TorchDispatchMode

from geodesic_guidance.audio import damage as audio_damage
from geodesic_guidance.audio.guide.losses import FEATURES
from geodesic_guidance.guidance.loop import Problem
from geodesic_guidance.guidance.methods import DGG
from geodesic_guidance.guidance.schedule import Level, seeded_noise
from geodesic_guidance.image.damage.likeness.distances import Likeness
from geodesic_guidance.nodes.degrade import MENU, Degrade
from geodesic_guidance.nodes.describe import DescribeDamage
from geodesic_guidance.nodes.host.codecs import audio_codec
from geodesic_guidance.nodes.loaders import AudioLDM2Loader, PixelModelLoader, register_folders
from geodesic_guidance.nodes.loss import TaskLoss
from geodesic_guidance.nodes.sampler import GuidedSampler
from geodesic_guidance.nodes.stock import ApplyGuidance, MatchingLatent
from geodesic_guidance.nodes.wired_model import MODEL_INPUTS
from geodesic_guidance.restore import music
from geodesic_guidance.restore.recipes import METHODS, RECIPES, Choices

DEVICE, _ = strict_device.install()
AUDIO_TASKS = [name for task in audio_damage.TASKS.values() for name in task.degrade]
IMAGE_TASKS = [name for name in MENU if name not in AUDIO_TASKS]
MUSIC = ("music starter", *small_models.AUDIO_FAMILIES)
PICTURES = ("picture starter", *small_models.IMAGE_FAMILIES)
PROJECTING = ("ilvr", "score-sde")
"""These need a model in pixel space."""
TIGHT_BYTES = 2**30
"""Less than ComfyUI keeps free, so it offloads all that it can and evicts at every load."""
SETTINGS = {
    "gaps": {"times": "0.1-0.15"},
    "periodic gaps": {"interval": 0.15},
    "audio super-resolution": {"factor": 8},
    "reverb": {"length": 0.05},
    "inpainting": {"box": 8},
    "image super-resolution": {"factor": 2},
}


class Card:
    """What ComfyUI asks of a graphics card. Only the weights that it loads use up the memory."""

    size = 24 * 2**30
    free_ram = staticmethod(model_management.get_free_memory)

    def free_memory(self, device=None, torch_free_too=False):
        if (device or DEVICE) != DEVICE:
            return self.free_ram(device, torch_free_too)
        loaded = (
            m for m in model_management.current_loaded_models if m.model and m.device == DEVICE
        )
        free = self.size - sum(model.model_loaded_memory() for model in loaded)
        return (free, 0) if torch_free_too else free


@pytest.fixture(autouse=True)
def card(monkeypatch):
    card = Card()
    answers = {
        "get_torch_device": lambda: DEVICE,
        "get_free_memory": card.free_memory,
        "vram_state": model_management.VRAMState.NORMAL_VRAM,
        "MIN_WEIGHT_MEMORY_RATIO": 0.0,  # As on NVIDIA's cards.
        "device_supports_non_blocking": lambda device: False,  # It has no pinned memory.
    }
    for name, answer in answers.items():
        monkeypatch.setattr(model_management, name, answer)
    yield card
    model_management.unload_all_models()


@cache
def load(family):
    """The model, its VAE, and its positive and negative prompts."""
    register_folders()
    if family == "music starter":
        model, clip, vae = AudioLDM2Loader.execute("starter").result
        return model, vae, *[clip.encode_from_tokens_scheduled("")] * 2
    if family == "picture starter":
        return *PixelModelLoader.execute("starter").result, *[small_models.conditioning("", 0)] * 2
    return small_models.SmallModel().build(family)


@pytest.fixture(scope="session")
def network(tmp_path_factory):
    """One small random network, which serves for face identity, face parsing and style."""
    root = tmp_path_factory.mktemp("models")
    folder_paths.add_model_folder_path("geodesic", str(root))
    config = transformers.MobileNetV2Config(depth_multiplier=0.1, output_stride=8, num_labels=3)
    processor = transformers.SegformerImageProcessor(size={"height": 32, "width": 32})
    for part in (transformers.MobileNetV2ForSemanticSegmentation(config), processor):
        part.save_pretrained(root / "judge")
    return str(root / "judge")


@pytest.fixture
def loss_of(song, photo, network):
    def build(task, distance="log-mel", node=Degrade):
        if task in AUDIO_TASKS:
            source = {"waveform": song.samples[None, :, 44_100:57_330], "sample_rate": song.rate}
        else:
            source = photo.pixels[None, :, 16:48, 16:48].movedim(1, -1)
        _, operation = MENU[task]
        settings = {s.name: s.default for s in operation.settings} | SETTINGS.get(task, {})
        if settings.get("network"):
            settings["network"] = network
        if node is Degrade:
            damage = Degrade.execute(source, {"task": task, **settings}, noise=0.001, seed=0)
        else:
            damage = DescribeDamage.execute(source, {"task": task, "decay_time": 0.3})
        return TaskLoss.execute(damage[0], distance, weight=1.0, augmentations=2)[0]

    with torch.inference_mode():
        yield build


def method_of(name, **more):
    return {"method": name} | ({"rounds": 2} if name == "ditto" else more)


def guided_sampler(family, loss, method, recipe="default", **more):
    wires = dict(zip(MODEL_INPUTS, load(family), strict=True))
    settings = {"recipe": recipe, "method": method, "strength": 1.0, "steps": 2, "tile": 64} | more
    audio, image, report, *_ = GuidedSampler.execute(loss, 2.0, **wires, **settings).result
    assert "Sampled with" in report
    return audio["waveform"] if family in MUSIC else image


def stock_sampler(family, loss, method, recipe="default"):
    model, vae, *prompts = load(family)
    if isinstance(loss[0][0].measurement, Likeness):  # Its matching latent has the model's size.
        latent = {"samples": vae.encode(torch.rand(1, 32, 32, 3))}
    else:
        latent = MatchingLatent.execute(model, vae, loss)[0]
    guided = ApplyGuidance.execute(model, vae, loss, recipe=recipe, method=method, strength=1.0)[0]
    [result] = KSampler().sample(guided, 0, 2, 2.0, "euler", "simple", *prompts, latent, 0.5)
    return result["samples"]


SAMPLERS = (guided_sampler, stock_sampler)


def assert_usable(result):
    assert result.device.type == "cpu"
    assert result.isfinite().all()
    assert result.std() > 0


def test_the_device_refuses_what_a_graphics_card_refuses():
    here, there = torch.ones(2, 2).to(DEVICE), torch.ones(2, 2)
    mistakes = (
        lambda: here + there,
        lambda: here @ there,
        lambda: torch.cat([here, there]),
        lambda: there[here > 0],
        lambda: there.add_(here.sum()),
        lambda: torch.randn(2, device=DEVICE, generator=torch.Generator()),
        here.numpy,
    )
    for mistake in mistakes:
        with pytest.raises((RuntimeError, TypeError), match="device"):
            mistake()
    assert (here * torch.tensor(2.0))[there > 0].sum().item() == 8


def memory_cases():
    """Each family through both samplers, which take turns to differentiate the model."""
    for turn, family in enumerate([*MUSIC, *PICTURES]):
        for index, sampler in enumerate(SAMPLERS):
            yield family, sampler, index == turn % 2


@pytest.mark.parametrize(("family", "sampler", "through"), list(memory_cases()))
def test_tight_memory_changes_no_result(card, loss_of, family, sampler, through):
    loss = loss_of("gaps" if family in MUSIC else "deblurring")
    method = method_of("dps", through_model=through)
    ample = sampler(family, loss, method)
    model, vae = load(family)[:2]
    assert {weight.device for weight in model.model.diffusion_model.parameters()} == {DEVICE}

    model_management.unload_all_models()
    card.size = TIGHT_BYTES
    tight = sampler(family, loss, method)
    assert "starter" in family or model.loaded_size() < model.model_size()
    assert vae.patcher.loaded_size() == vae.patcher.model_size()
    assert_usable(tight)
    torch.testing.assert_close(tight, ample, rtol=1e-3, atol=1e-3)


class Crossings(TorchDispatchMode):
    """Counts the operations that a graphics card would have to finish its queue for."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        tensors = [x for x in (*args, result) if isinstance(x, torch.Tensor)]
        devices, name = {x.device for x in tensors}, operation.overloadpacket.__name__
        is_copy = name in ("_to_copy", "copy_", "to") and len(devices) > 1
        if is_copy or (name in ("_local_scalar_dense", "nonzero", "equal") and DEVICE in devices):
            self.names.append(name)
        return result


@pytest.mark.parametrize("task", ["gaps", "bandwidth", "phase", "reverb"])
def test_a_step_takes_nothing_across_but_its_noise(loss_of, task):
    """The noise is drawn on the CPU, and on CUDA it is copied without waiting."""
    model, vae, *_ = load("music starter")
    codec, [terms] = audio_codec(model, vae), loss_of(task)

    @torch.inference_mode(False)
    def crossings(steps):
        guide = music.whole_guide(terms, codec, Choices().for_music())
        levels = [Level(1, 0.8**n) for n in range(steps + 1)]
        noise = seeded_noise(guide.latent, 0)
        problem = Problem(lambda x, _: x, guide.loss, levels, noise, shortcut=guide.shortcut)
        with Crossings() as counter:
            DGG().solve(problem)
        return len(counter.names)

    crossings(1)
    assert crossings(10) - crossings(2) == 8


def task_cases():
    """Each task under each recipe, with the samplers and the families taking turns."""
    samplers = cycle(SAMPLERS)
    for tasks, (starter, *others) in ((AUDIO_TASKS, MUSIC), (IMAGE_TASKS, PICTURES)):
        for task, other in zip(tasks, cycle(others)):
            for family, recipe in zip((starter, other, starter), RECIPES, strict=True):
                yield task, family, recipe, next(samplers)


@pytest.mark.parametrize(("task", "family", "recipe", "sampler"), list(task_cases()))
def test_each_task(loss_of, task, family, recipe, sampler):
    assert_usable(sampler(family, loss_of(task), method_of("auto"), recipe))


def method_cases():
    """Each method through both samplers, on families that take turns."""
    families = cycle([*MUSIC, *PICTURES[1:]])
    for method, sampler in product(METHODS, SAMPLERS):
        yield method, PICTURES[0] if method in PROJECTING else next(families), sampler


@pytest.mark.parametrize(("method", "family", "sampler"), list(method_cases()))
def test_each_method_with_tight_memory(card, loss_of, method, family, sampler):
    card.size = TIGHT_BYTES
    loss = loss_of("bandwidth" if family in MUSIC else "image super-resolution")
    assert_usable(sampler(family, loss, method_of(method)))


@pytest.mark.parametrize("distance", FEATURES)
@pytest.mark.parametrize("family", MUSIC[:2])
def test_each_distance(loss_of, family, distance):
    assert_usable(guided_sampler(family, loss_of("gaps", distance), method_of("auto")))


@pytest.mark.parametrize("render", ["envelope", "decoder"])
@pytest.mark.parametrize("family", MUSIC[:2])
def test_an_unknown_room_under_each_render(loss_of, family, render):
    loss = loss_of("reverb", node=DescribeDamage)
    assert_usable(guided_sampler(family, loss, method_of("auto"), render=render))


@pytest.mark.parametrize("family", [*MUSIC[1:], PICTURES[1]])
def test_a_recomputed_decoder_with_tight_memory(card, loss_of, monkeypatch, family):
    loss = loss_of("gaps" if family in MUSIC else "deblurring")
    plain = stock_sampler(family, loss, method_of("dps"))
    card.size = TIGHT_BYTES
    monkeypatch.setattr("geodesic_guidance.nodes.host.decoders.MOST_BYTES", 0)
    recomputed = stock_sampler(family, loss, method_of("dps"))
    torch.testing.assert_close(recomputed, plain, rtol=1e-3, atol=1e-3)
