"""Every shipped workflow. Each function's docstring is the note that its users read.

The editor fits a template into three quarters of its window, and draws no text below a zoom of
8/14. In a window of 1440×800, that leaves 1870×1030 for the nodes.
"""

from typing import Any

from ..graph import Graph, Node

Wires = dict[str, Any]

WORN_RECORDING = "geodesic_worn_recording.flac"
MUFFLED_RECORDING = "geodesic_muffled_recording.flac"
SCRATCHED_PHOTO = "geodesic_scratched_photo.png"
STYLE = "geodesic_style.png"

STABLE_DIFFUSION = "v1-5-pruned-emaonly-fp16.safetensors"
STABLE_AUDIO = "stable-audio-open-1.0.safetensors"
T5 = "t5-base.safetensors"
DOWNLOADS = [
    {"name": file, "url": f"https://huggingface.co/{repo}/resolve/main/{file}", "directory": folder}
    for file, repo, folder in (
        (STABLE_DIFFUSION, "Comfy-Org/stable-diffusion-v1-5-archive", "checkpoints"),
        (STABLE_AUDIO, "Comfy-Org/stable-audio-open-1.0_repackaged", "checkpoints"),
        (T5, "ComfyUI-Wiki/t5-base", "text_encoders"),
    )
]
"""What the editor offers where a file is missing. The audio ones are its own template's."""

PAPER_CLIP = "5 s, mono, 16 kHz"


def _music_model(graph: Graph, model: str = "cvssp/audioldm2-music") -> Wires:
    loader = graph.add("AudioLDM2Loader", model=model)
    return {"model": loader, "vae": loader.out(2)}


def _checkpoint(graph: Graph, file: str) -> Wires:
    loader = graph.add("CheckpointLoaderSimple", ckpt_name=file)
    return {"model": loader, "vae": loader.out(2)}


def _prompts(graph: Graph, clip: Any, positive: str, negative: str) -> Wires:
    return {
        name: graph.add("CLIPTextEncode", name.title(), clip=clip, text=text)
        for name, text in (("positive", positive), ("negative", negative))
    }


def _photo_model(graph: Graph, prompt: str) -> Wires:
    model = _checkpoint(graph, STABLE_DIFFUSION)
    return model | _prompts(graph, model["model"].out(1), prompt, "text, watermark")


def _save_audio(graph: Graph, audio: Any, title: str = "Restored") -> None:
    graph.add("GeodesicSaveAudio", title, audio=audio, filename_prefix=f"audio/{title.lower()}")


def _repair(graph: Graph, task: str, model: Wires, file: str = WORN_RECORDING) -> None:
    audio = graph.add("LoadAudio", audio=file)
    graph.group("Describe", 640)
    measurement = graph.add("DescribeDamage", source=audio, task=task)
    graph.group("Restore", 420)
    loss = graph.fold(graph.add("TaskLoss", measurement=measurement))
    sampler = graph.add("GuidedSampler", **model, loss=loss)
    graph.group("Result")
    _save_audio(graph, sampler)


def _experiment(graph: Graph, clean: Node, model: Wires, **settings: Any) -> None:
    graph.group("Damage")
    measurement = graph.add("Degrade", source=clean, task="gaps")
    _save_audio(graph, measurement.out(1), "Damaged")
    loss = graph.add("TaskLoss", measurement=measurement)
    graph.group("Restore", 360)
    sampler = graph.add("GuidedSampler", **model, loss=loss, **settings)
    graph.group("Look", 440)
    graph.add("GeodesicCompare", measurement=measurement, restored=sampler, clean=clean)
    graph.add("PreviewImage", "Loss curve", images=sampler.out(3))
    graph.group("Result")
    _save_audio(graph, sampler)


def _photo_repair(graph: Graph, photo: Node, model: Wires) -> None:
    graph.group("Restore", 400)
    restored = graph.add("GeodesicRestoreImage", image=photo, mask=photo.out(1), **model)
    graph.group("Save", 400)
    graph.add("SaveImage", "Restored", images=restored, filename_prefix="restored")


def restore_my_recording(graph: Graph) -> None:
    """Drop your recording on Load Audio and press Run, or try the worn example first. Nothing is
    downloaded.

    Restore Audio finds the damage, marks it and repairs it. Drag on its waveform to mark more.
    """
    graph.group("Load")
    audio = graph.add("LoadAudio", audio=WORN_RECORDING)
    graph.group("Restore", 840)
    restored = graph.add("GeodesicRestoreAudio", audio=audio)
    graph.group("Save")
    _save_audio(graph, restored)


def restore_photo(graph: Graph) -> None:
    """Drop your photo on Load Image, paint over its scratches in the Mask Editor, and press Run.
    Unpainted pixels come back unchanged. The example is painted already.

    Nothing is downloaded. For large holes, open restore_photo_with_model.
    """
    graph.group("Load", 400)
    _photo_repair(graph, graph.add("LoadImage", image=SCRATCHED_PHOTO), {})


def restore_photo_with_model(graph: Graph) -> None:
    """Drop your photo on Load Image, paint over what is lost in the Mask Editor, and press Run.

    ComfyUI offers to download SD 1.5 (2 GB) if it is missing. Any SD 1.5, SDXL or Flux model will
    do. restore_photo needs none.
    """
    graph.group("Load", 400)
    photo = graph.add("LoadImage", image=SCRATCHED_PHOTO)
    graph.group("Model")
    _photo_repair(graph, photo, _photo_model(graph, "a photograph"))


def quickstart(graph: Graph) -> None:
    """Cuts one second out of the example and fills it. Press Run: nothing is downloaded.

    The starter model is tiny. For real work choose cvssp/audioldm2-music in the loader, or open
    repair_dropouts.
    """
    graph.group("Load")
    _experiment(graph, graph.add("GeodesicExampleAudio"), _music_model(graph, "starter"))


def dgg_as_published(graph: Graph) -> None:
    """Diffusion Geodesic Guidance on AudioLDM2, with the paper's clip length, gap and settings: 500
    steps from noise, with the loss on the waveform. The whole clip is made anew.

    The first run downloads AudioLDM2 (4.5 GB, non-commercial). It wants a graphics card.
    """
    graph.group("Load")
    clean = graph.add("GeodesicExampleAudio", clip=PAPER_CLIP)
    _experiment(graph, clean, _music_model(graph), recipe="paper", method="dgg")


def image_quickstart(graph: Graph) -> None:
    """Shrinks the example photo four times, adds noise, and restores it. Nothing is downloaded.

    Try the other picture tasks in Degrade. For your own photo, open restore_photo.
    """
    graph.group("Load")
    clean = graph.add("GeodesicExampleImage")
    loader = graph.add("GeodesicPixelModelLoader", model="starter")
    graph.add("PreviewImage", "Original", images=clean)
    graph.group("Damage")
    measurement = graph.add("Degrade", source=clean, task="image super-resolution", noise=0.025)
    loss = graph.add("TaskLoss", measurement=measurement)
    size = {"upscale_method": "nearest-exact", "width": 256, "height": 256}
    enlarged = graph.fold(graph.add("ImageScale", "Enlarge", image=measurement.out(2), **size))
    graph.add("PreviewImage", "Damaged", images=enlarged)
    graph.group("Restore", 360)
    sampler = graph.add("GuidedSampler", model=loader, vae=loader.out(1), loss=loss)
    graph.group("Result")
    graph.add("SaveImage", "Restored", images=sampler.out(1), filename_prefix="restored")


def repair_dropouts(graph: Graph) -> None:
    """Drop your song on Load Audio and press Run. Dropouts are found and filled, and all else stays
    as it is. To mark one yourself, drag on the waveform.

    The first run downloads AudioLDM2 (4.5 GB, non-commercial). restore_my_recording needs no model.
    """
    graph.group("Load")
    _repair(graph, "gaps", _music_model(graph))


def remove_reverb(graph: Graph) -> None:
    """Drop a reverberant recording on Load Audio and press Run. No model is needed.

    With the room's impulse response, wired from a second Load Audio to room, most of the reverb
    goes. Without it only the room's colouring is reduced. Dry audio, such as the example, is left
    alone.
    """
    graph.group("Load")
    _repair(graph, "reverb", {})


def full_band_repair(graph: Graph) -> None:
    """Extends a recording up to 20 kHz, in stereo, with Stable Audio Open. Describe the music in
    Positive.

    ComfyUI offers to download that checkpoint and t5-base if they are missing. ACE-Step's loaders
    and text nodes can take their place.
    """
    graph.group("Load", 340)
    model = _checkpoint(graph, STABLE_AUDIO)
    clip = graph.add("CLIPLoader", clip_name=T5, type="stable_audio")
    _repair(graph, "bandwidth", model | _prompts(graph, clip, "music", ""), MUFFLED_RECORDING)


def paper_tasks(graph: Graph) -> None:
    """The DGG paper's four tasks on a clip like its own, each scored against the clean audio.
    Nothing is downloaded.

    The dot beside a title unfolds a node. For the authors' own settings, which are many times
    slower, open dgg_as_published.
    """
    graph.group("Load", 280)
    clean = graph.add("GeodesicExampleAudio", clip=PAPER_CLIP)
    model = _music_model(graph, "starter")
    graph.add("PreviewAudio", "Clean", audio=clean)
    for task in ("gaps", "audio super-resolution", "reverb", "phase"):
        graph.group(task.capitalize(), 350)
        measurement = graph.add("Degrade", source=clean, task=task)
        loss = graph.fold(graph.add("TaskLoss", measurement=measurement))
        sampler = graph.fold(graph.add("GuidedSampler", **model, loss=loss))
        graph.add("GeodesicCompare", measurement=measurement, restored=sampler, clean=clean)
        graph.add("PreviewAudio", "Damaged", audio=measurement.out(1))
        graph.add("PreviewAudio", "Restored", audio=sampler)


def methods_side_by_side(graph: Graph) -> None:
    """One gap, filled by each method of the DGG paper from the same seed. DITTO takes longest.

    The dot beside a title unfolds a node.
    """
    graph.group("Load and damage", 280)
    clean, model = graph.add("GeodesicExampleAudio"), _music_model(graph, "starter")
    measurement = graph.add("Degrade", source=clean, task="gaps")
    loss = graph.fold(graph.add("TaskLoss", measurement=measurement))
    graph.add("PreviewAudio", "Damaged", audio=measurement.out(1))
    for method in ("dgg", "dps", "mpgd", "ditto"):
        graph.group(method.upper(), 350)
        sampler = graph.fold(graph.add("GuidedSampler", **model, loss=loss, method=method))
        graph.add("PreviewAudio", "Restored", audio=sampler)
        graph.add("GeodesicCompare", measurement=measurement, restored=sampler, clean=clean)


def style_guided(graph: Graph) -> None:
    """Text to image, in the style and shape of a reference picture. Strength sets how hard the
    style pulls.

    ComfyUI offers to download SD 1.5 (2 GB) if it is missing. The first run downloads VGG-16
    (0.5 GB).
    """
    graph.group("Model", 340)
    model = _photo_model(graph, "a lighthouse on a cliff")
    graph.group("Style")
    reference = graph.add("LoadImage", "Style", image=STYLE)
    measurement = graph.add("DescribeDamage", source=reference, task="style")
    graph.group("Generate", 360)
    loss = graph.fold(graph.add("TaskLoss", measurement=measurement))
    sampler = graph.add("GuidedSampler", **model, loss=loss, cfg=7.5)
    graph.group("Result", 400)
    graph.add("SaveImage", "Generated", images=sampler.out(1), filename_prefix="styled")


def stock_ksampler(graph: Graph) -> None:
    """Apply Guidance steers the stock KSampler, whose sampler_name is then ignored.

    What you hear is the decoder's own sound, here the starter's rough one, with nothing put back.
    Guided Sampler does that part too.
    """
    graph.group("Load")
    clean, model = graph.add("GeodesicExampleAudio"), _music_model(graph, "starter")
    text = graph.add("CLIPTextEncode", clip=model["model"].out(1), text="")
    graph.group("Damage")
    measurement = graph.add("Degrade", source=clean, task="gaps")
    graph.add("PreviewAudio", "Damaged", audio=measurement.out(1))
    loss = graph.add("TaskLoss", measurement=measurement)
    graph.group("Guide")
    guided = graph.add("ApplyGuidance", **model, loss=loss)
    latent = graph.add("GeodesicMatchingLatent", **model, loss=loss)
    graph.group("Sample")
    settings = {"positive": text, "negative": text, "steps": 30, "cfg": 1.0, "denoise": 0.5}
    samples = graph.add("KSampler", model=guided, latent_image=latent, **settings)
    decoded = graph.add("VAEDecodeAudio", samples=samples, vae=model["vae"])
    graph.add("PreviewAudio", "Restored", audio=decoded)


OFFLINE = (
    restore_my_recording,
    restore_photo,
    quickstart,
    image_quickstart,
    paper_tasks,
    methods_side_by_side,
    stock_ksampler,
    remove_reverb,
)
"""These run as they open, and download nothing."""
ON_AUDIOLDM2 = (dgg_as_published, repair_dropouts)
"""These run as they open, and their loader downloads its model."""
ON_CHECKPOINTS = (restore_photo_with_model, full_band_repair, style_guided)
"""For these, the editor offers the `DOWNLOADS`."""
WORKFLOWS = (*OFFLINE, *ON_AUDIOLDM2, *ON_CHECKPOINTS)
