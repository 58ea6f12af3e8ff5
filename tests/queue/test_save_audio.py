"""Save Lossless Audio, queued on a real server."""

import json
import uuid

import av
import pytest
import soundfile
import torch

from tools.graph import Graph
from tools.server import ROOT, WorkflowError, running


def noise(bits=None, channels=2, level=0.3):
    samples = level * (2 * torch.rand(channels, 9000, dtype=torch.float64) - 1)
    return (samples * 2 ** (bits - 1)).round() / 2 ** (bits - 1) if bits else samples


def with_stretch(samples, stretch):
    return torch.cat([samples, stretch[:, :1000]], dim=1)


def save(job, audio, **settings):
    """The files that the node wrote, and its report."""
    node = job.add("GeodesicSaveAudio", audio=audio, **settings)
    output = job.server.run(job.prompt(job.server))["outputs"][node.id]
    return [job.server.file(entry) for entry in output["audio"]], output["text"][0]


def read(file):
    return torch.from_numpy(soundfile.read(file, always_2d=True)[0].T)


def kind(file):
    return f"{file.suffix} {soundfile.info(file).subtype}"


def tags(file):
    with av.open(file) as container:
        return dict(container.metadata)


EXACT = {
    "16-bit": (lambda: noise(16, level=0.99).float(), ".flac PCM_16"),
    "24-bit": (lambda: noise(24, channels=1).float(), ".flac PCM_24"),
    "24-bit at the end": (lambda: with_stretch(noise(16), noise(24)).float(), ".flac PCM_24"),
    "float": (lambda: noise().float(), ".wav FLOAT"),
    "loud float": (lambda: noise(level=9).clamp(-1, 1).float(), ".wav FLOAT"),
    "float in silence": (lambda: with_stretch(0 * noise(), noise()).float(), ".wav FLOAT"),
    "beyond full scale": (lambda: with_stretch(noise(16), noise(16, 2, 2)).float(), ".wav FLOAT"),
    "double": (noise, ".wav DOUBLE"),
    "half": (lambda: noise(8).half(), ".flac PCM_16"),
    "12 channels": (lambda: noise(16, channels=12).float(), ".wav FLOAT"),
    "one sample": (lambda: noise(16)[:, :1].float(), ".flac PCM_16"),
}


@pytest.mark.parametrize("name", EXACT)
def test_auto_keeps_every_sample_in_the_smallest_format(job, name):
    make, expected = EXACT[name]
    [file], report = save(job, job.tensor((samples := make())[None]))
    assert kind(file) == expected
    assert torch.equal(read(file), samples.double())
    assert "Every sample is exact" in report


@pytest.mark.parametrize(("subtype", "channels"), [("PCM_16", 2), ("PCM_24", 2), ("PCM_24", 6)])
@pytest.mark.parametrize("suffix", ["wav", "flac"])
def test_a_template_keeps_a_files_bits_and_channels(server, song, subtype, channels, suffix):
    source = server.base / "input" / f"{uuid.uuid4()}.{suffix}"
    samples = torch.stack([song.samples[c % 2, :44_100] * 0.9 / (c + 1) for c in range(channels)])
    soundfile.write(source, samples.T, song.rate, subtype)
    prompt = json.loads((ROOT / "workflows/api/repair_dropouts.json").read_bytes())
    ids = {node["class_type"]: key for key, node in prompt.items()}
    prompt[ids["LoadAudio"]]["inputs"]["audio"] = source.name
    prompt[ids["AudioLDM2Loader"]]["inputs"]["model"] = "starter"
    prompt[ids["DescribeDamage"]]["inputs"]["task.times"] = "0.4-0.5"
    prompt[ids["GuidedSampler"]]["inputs"]["steps"] = 1
    file = server.file(server.run(prompt)["outputs"][ids["GeodesicSaveAudio"]]["audio"][0])
    assert kind(file) == ".flac PCM_24"
    assert soundfile.info(file).samplerate == song.rate
    changed = (read(file) != read(source)).any(0).nonzero()
    assert (changed.min(), changed.max()) == (17_640, 22_049)


def test_flac_is_lowered_by_one_reported_gain_and_wav_never(job):
    samples = noise(level=1.9).float()
    samples[0, 0] = 2
    audio = job.tensor(samples[None])
    [file], report = save(job, audio, format="flac")
    assert kind(file) == ".flac PCM_24"
    torch.testing.assert_close(read(file), samples.double() / 2, rtol=0, atol=2**-22)
    assert "Lowered by 6.02 dB" in report
    [file], report = save(job, audio, format="wav")
    assert torch.equal(read(file), samples.double())
    assert "Lowered" not in report


@pytest.mark.parametrize("prefix", ["batch/take", "batch/take %batch_num%", ""])
def test_each_item_gets_a_file_and_none_is_replaced(job, prefix):
    batches = [torch.stack([noise(16), noise()]).float() for _ in range(2)]
    saved = [save(job, job.tensor(batch), filename_prefix=prefix)[0] for batch in batches]
    for files, batch in zip(saved, batches, strict=True):
        assert torch.equal(torch.stack([read(file) for file in files]), batch.double())


@pytest.mark.parametrize(
    ("samples", "settings", "message"),
    [
        (torch.zeros(1, 1, 9), {"filename_prefix": "../input/out"}, "leaves the output folder"),
        (torch.zeros(1, 9, 9), {"format": "flac"}, "more than 8 channels"),
        (torch.full((1, 1, 9), torch.nan), {"format": "flac"}, "NaN"),
        (torch.zeros(1, 2, 0), {}, "no audio to save"),
    ],
)
def test_what_cannot_be_saved_is_named(job, samples, settings, message):
    with pytest.raises(WorkflowError, match=message):
        save(job, job.tensor(samples), **settings)
    assert not list(job.server.base.glob("input/out_*"))


def test_the_prompt_is_embedded_unless_metadata_is_disabled(server, tmp_path):
    def embedded(server):
        graph = Graph()
        audio = graph.add("GeodesicExampleAudio")
        nodes = [graph.add("GeodesicSaveAudio", audio=audio, format=f) for f in ("flac", "wav")]
        outputs = server.run(graph.prompt(server))["outputs"]
        return [tags(server.file(outputs[node.id]["audio"][0])).get("prompt") for node in nodes]

    for prompt in embedded(server):
        assert json.loads(prompt)["1"]["class_type"] == "GeodesicExampleAudio"
    with running(tmp_path, ["--disable-metadata"]) as private:
        assert embedded(private) == [None, None]
