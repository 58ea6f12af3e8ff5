"""Every shipped workflow. Each function's docstring is the note that its users read."""

from collections.abc import Callable
from typing import Any

from ..graph import Graph, Node

Wires = dict[str, Any]


def _music_model(graph: Graph, model: str = "cvssp/audioldm2-music") -> Wires:
    loader = graph.add("AudioLDM2Loader", model=model)
    return {"model": loader, "vae": loader.out(2)}


def _pixel_starter(graph: Graph) -> Wires:
    loader = graph.add("GeodesicPixelModelLoader", model="starter")
    return {"model": loader, "vae": loader.out(1)}


def _checkpoint(
    graph: Graph, file: str, clip: Node | None, positive: str, negative: str
) -> tuple[Wires, Wires]:
    loader = graph.add("CheckpointLoaderSimple", ckpt_name=file)
    prompts = {
        name: graph.add("CLIPTextEncode", name.title(), clip=clip or loader.out(1), text=text)
        for name, text in (("positive", positive), ("negative", negative))
    }
    return {"model": loader, "vae": loader.out(2)}, prompts


def _stable_diffusion(graph: Graph, prompt: str) -> tuple[Wires, Wires]:
    return _checkpoint(
        graph, "v1-5-pruned-emaonly-fp16.safetensors", None, prompt, "text, watermark"
    )


def _audio_results(graph: Graph, sampler: Node, measurement: Node, **clean: Node) -> None:
    graph.group("Result")
    graph.add("GeodesicSaveAudio", "Restored", audio=sampler, filename_prefix="audio/restored")
    graph.add("PreviewAny", "Report", source=sampler.out(2))
    graph.group("Look")
    graph.add("GeodesicCompare", measurement=measurement, restored=sampler, **clean)
    graph.add("PreviewImage", "Loss curve", images=sampler.out(3))


def _image_results(graph: Graph, sampler: Node) -> None:
    graph.group("Result")
    graph.add("SaveImage", "Restored", images=sampler.out(1), filename_prefix="restored")
    graph.add("PreviewAny", "Report", source=sampler.out(2))


def _repair(graph: Graph, task: str, load: Callable[[Graph], Wires] = _music_model) -> None:
    graph.group("Load")
    audio, model = graph.add("LoadAudio", audio="song.flac"), load(graph)
    graph.group("Describe")
    measurement = graph.add("DescribeDamage", source=audio, task=task)
    graph.add("PreviewAny", "Found", source=measurement.out(1))
    loss = graph.add("TaskLoss", measurement=measurement)
    graph.group("Restore")
    _audio_results(graph, graph.add("GuidedSampler", **model, loss=loss), measurement)


def quickstart(graph: Graph) -> None:
    """Cuts one second out of the example and fills it. Press Run: nothing is downloaded.

    The starter model is tiny. For real work choose cvssp/audioldm2-music in the loader, or open
    repair_dropouts.
    """
    graph.group("Load")
    clean, model = graph.add("GeodesicExampleAudio"), _music_model(graph, "starter")
    graph.group("Damage")
    measurement = graph.add("Degrade", source=clean, task="gaps")
    graph.add(
        "GeodesicSaveAudio", "Damaged", audio=measurement.out(1), filename_prefix="audio/damaged"
    )
    loss = graph.add("TaskLoss", measurement=measurement)
    graph.group("Restore")
    _audio_results(graph, graph.add("GuidedSampler", **model, loss=loss), measurement, clean=clean)


def image_quickstart(graph: Graph) -> None:
    """Shrinks the example photo four times, adds noise, and restores it. Nothing is downloaded.

    Try the other picture tasks in Degrade. For real work open restore_photo.
    """
    graph.group("Load")
    clean, model = graph.add("GeodesicExampleImage"), _pixel_starter(graph)
    graph.group("Damage")
    measurement = graph.add("Degrade", source=clean, task="image super-resolution", noise=0.025)
    graph.add("PreviewImage", "Damaged", images=measurement.out(2))
    loss = graph.add("TaskLoss", measurement=measurement)
    graph.group("Restore")
    _image_results(graph, graph.add("GuidedSampler", **model, loss=loss))


def repair_dropouts(graph: Graph) -> None:
    """Load your song and press Run. Dropouts are found and filled; all else stays as it is.

    To say where they are, type ranges such as 1:02.5 - 1:03 into Describe Damage. The first run
    downloads AudioLDM2 (4.5 GB, non-commercial); the model starter needs no download.
    """
    _repair(graph, "gaps")


def extend_bandwidth(graph: Graph) -> None:
    """Load a muffled recording and press Run. The cutoff is found, and the band below it is kept.

    AudioLDM2 (4.5 GB on first use, non-commercial) stops at 8 kHz. For a cutoff above that, open
    full_band_repair.
    """
    _repair(graph, "bandwidth")


def remove_reverb(graph: Graph) -> None:
    """Load a reverberant recording and press Run. AudioLDM2 runs only if you set keep to model.

    With the room's impulse response, wired from a second Load Audio to room, most of the reverb
    goes. Without it only the room's colouring is reduced, and dry audio is left alone.
    """
    _repair(graph, "reverb")


def full_band_repair(graph: Graph) -> None:
    """Extends a recording up to 20 kHz, in stereo, with Stable Audio Open.

    It needs that checkpoint and t5-base, as ComfyUI's own Stable Audio template does. ACE-Step's
    loaders and text nodes can take their place. Describe the music in the positive prompt.
    """

    def load(graph: Graph) -> Wires:
        clip = graph.add("CLIPLoader", clip_name="t5-base.safetensors", type="stable_audio")
        model, prompts = _checkpoint(graph, "stable-audio-open-1.0.safetensors", clip, "music", "")
        return model | prompts

    _repair(graph, "bandwidth", load)


def paper_tasks(graph: Graph) -> None:
    """The DGG paper's four tasks on the example, each scored against the clean audio.

    Set recipe to paper for the authors' own settings, which are many times slower.
    """
    graph.group("Load")
    clean, model = graph.add("GeodesicExampleAudio"), _music_model(graph, "starter")
    for task in ("gaps", "audio super-resolution", "reverb", "phase"):
        graph.group(task.capitalize())
        measurement = graph.add("Degrade", source=clean, task=task)
        sampler = graph.add(
            "GuidedSampler", **model, loss=graph.add("TaskLoss", measurement=measurement)
        )
        graph.add("PreviewAudio", audio=sampler)
        graph.add("GeodesicCompare", measurement=measurement, restored=sampler, clean=clean)


def methods_side_by_side(graph: Graph) -> None:
    """One gap, filled by each method of the DGG paper from the same seed. DITTO takes longest."""
    graph.group("Load and damage")
    clean, model = graph.add("GeodesicExampleAudio"), _music_model(graph, "starter")
    measurement = graph.add("Degrade", source=clean, task="gaps")
    loss = graph.add("TaskLoss", measurement=measurement)
    for method in ("dgg", "dps", "mpgd", "ditto"):
        graph.group(method.upper())
        sampler = graph.add("GuidedSampler", **model, loss=loss, method=method)
        graph.add("PreviewAudio", audio=sampler)
        graph.add("GeodesicCompare", measurement=measurement, restored=sampler, clean=clean)


def restore_photo(graph: Graph) -> None:
    """Load a photo, open its Mask Editor, paint over the scratches, and press Run.

    Unpainted pixels come back unchanged. Describe Damage also deblurs, enlarges and colourises, and
    several can be chained. For those tasks the mask is the photo's transparency, so a cut-out stays
    one. Any SD 1.5, SDXL or Flux model will do.
    """
    graph.group("Load")
    photo = graph.add("LoadImage", image="photo.png")
    model, prompts = _stable_diffusion(graph, "a photograph")
    graph.group("Describe")
    measurement = graph.add("DescribeDamage", source=photo, task="inpainting", mask=photo.out(1))
    loss = graph.add("TaskLoss", measurement=measurement)
    graph.group("Restore")
    _image_results(graph, graph.add("GuidedSampler", **model, **prompts, loss=loss))


def style_guided(graph: Graph) -> None:
    """Text to image, in the style of a reference picture. The first run downloads VGG-16 (0.5 GB).

    Strength sets how hard the style pulls. The picture takes the reference's shape.
    """
    graph.group("Load")
    reference = graph.add("LoadImage", "Style", image="photo.png")
    model, prompts = _stable_diffusion(graph, "a lighthouse on a cliff")
    graph.group("Describe")
    loss = graph.add(
        "TaskLoss", measurement=graph.add("DescribeDamage", source=reference, task="style")
    )
    graph.group("Generate")
    _image_results(graph, graph.add("GuidedSampler", **model, **prompts, loss=loss, cfg=7.5))


def stock_ksampler(graph: Graph) -> None:
    """Apply Guidance steers the stock KSampler, whose sampler_name is then ignored.

    What you hear is the decoder's own sound, here the starter's rough one, with nothing put back.
    Guided Sampler does that part too.
    """
    graph.group("Load")
    clean, model = graph.add("GeodesicExampleAudio"), _music_model(graph, "starter")
    text = graph.add("CLIPTextEncode", clip=model["model"].out(1), text="")
    graph.group("Damage")
    loss = graph.add("TaskLoss", measurement=graph.add("Degrade", source=clean, task="gaps"))
    graph.group("Guide")
    guided = graph.add("ApplyGuidance", **model, loss=loss)
    latent = graph.add("GeodesicMatchingLatent", **model, loss=loss)
    graph.group("Sample")
    settings = {"positive": text, "negative": text, "steps": 30, "cfg": 1.0, "denoise": 0.5}
    samples = graph.add("KSampler", model=guided, latent_image=latent, **settings)
    graph.add("PreviewAudio", audio=graph.add("VAEDecodeAudio", samples=samples, vae=model["vae"]))


ON_STARTERS = (quickstart, image_quickstart, paper_tasks, methods_side_by_side, stock_ksampler)
WORKFLOWS = (
    *ON_STARTERS,
    repair_dropouts,
    extend_bandwidth,
    remove_reverb,
    full_band_repair,
    restore_photo,
    style_guided,
)
