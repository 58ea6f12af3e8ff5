"""What every task says of itself, checked against its own maps. The cases are the declarations'."""

import math
from functools import cache
from typing import NamedTuple

import pytest
import torch
from declared import (
    AUDIO,
    AUDIO_CASES,
    DEGRADED_PICTURES,
    JUDGED,
    MEDIA,
    PICTURES,
    RATE,
    audio_case,
    finding,
    made,
    music,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import interpolate

from geodesic_guidance.audio.dsp import mel
from geodesic_guidance.audio.dsp.spectra import low_pass
from geodesic_guidance.audio.guide.distances import known_in_mel, mel_distance, output_distance
from geodesic_guidance.audio.guide.excerpt import Excerpt
from geodesic_guidance.audio.guide.losses import Term
from geodesic_guidance.audio.guide.view import View
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import resample
from geodesic_guidance.core.guide import SPACES
from geodesic_guidance.core.tasks import Attachment
from geodesic_guidance.evaluate.audio_metrics import lsd, snr
from geodesic_guidance.evaluate.image_study import load
from geodesic_guidance.image import degradation as image
from geodesic_guidance.image.damage.likeness import networks
from geodesic_guidance.image.guide.augment import Augmentation
from geodesic_guidance.image.picture import Picture, resize

CPU = torch.device("cpu")
EXACT_DB = 80
"""Two results that agree so well differ only by rounding."""
INVERTED_DB = 40
"""A repair that is so near the truth has lost nothing that a model could supply."""
SLOPE = 1.05
"""A filter's slope may reach this far to either side of a region's edge in frequency."""

each_audio = pytest.mark.parametrize("name", AUDIO_CASES)
each_picture = pytest.mark.parametrize("name", DEGRADED_PICTURES)


class Case(NamedTuple):
    degradation: object
    clean: torch.Tensor
    observed: torch.Tensor
    measurement: object


@cache
def heard(name, channels=2):
    clean = music(channels)
    measurement = Measurement(clean).degraded_by(audio_case(name, clean)).prepared
    [degradation] = measurement.degradations
    return Case(degradation, clean.samples, measurement.observed.samples, measurement)


def band(samples, low, high):
    below = low_pass(samples, RATE, high)
    return below - low_pass(samples, RATE, low) if low else below


def place(region):
    rows = slice(None) if region.channels is None else list(region.channels)
    return rows, slice(region.start, region.stop)


def outside(samples, regions):
    """What is left of `samples` once the regions are taken out."""
    rest = samples.clone()
    for region in regions:
        rest[place(region)] -= band(rest[place(region)], region.low / SLOPE, region.high * SLOPE)
    return rest


def noise_inside(like, regions):
    noise = torch.zeros_like(like)
    for region in regions:
        white = 0.1 * torch.randn_like(like[place(region)])
        coloured = band(white, region.low * SLOPE, region.high / SLOPE)
        noise[place(region)] += coloured * torch.hann_window(white.shape[-1])
    return noise


def measured(degradation, samples):
    """What can be compared with a measurement: the waveform, or else its magnitudes."""
    return samples if degradation.traits.phase == "kept" else mel.stft_at(RATE)(samples).abs()


@pytest.mark.parametrize("name", AUDIO)
def test_audio_damage_is_its_tasks_follows_the_seed_and_is_found(name):
    task, _ = AUDIO[name]
    one, again = (Measurement(music()).degraded_by(made(name, music(), seed=1)) for _ in range(2))
    assert torch.equal(one.observed.samples, again.observed.samples)
    assert one.degradations[0].task is finding(name).degradation.task is task
    assert 0.5 <= finding(name).confidence <= 1
    assert one.degradations[0].describe()


@each_audio
def test_audio_is_linear_exactly_if_it_says_so(name):
    degradation, clean, *_ = heard(name)
    other = torch.randn_like(clean)

    def superposes(a, b):
        apart = a * degradation.apply(clean, RATE) + b * degradation.apply(other, RATE)
        return snr(apart, degradation.apply(a * clean + b * other, RATE)) > EXACT_DB

    factors = (1, 1), (-3, 0.1), (30, 0), (0.01, 0)
    assert all(superposes(*pair) for pair in factors) == degradation.traits.linear


@each_audio
def test_audio_commutes_with_mixing_and_resampling_if_its_loss_assumes_so(name):
    degradation, clean, _, measurement = heard(name)
    if not degradation.traits.linear:
        assert not Term(measurement).commutes_with_view
        return
    damaged = degradation.apply(clean, RATE)
    mixed = snr(damaged.mean(0, keepdim=True), degradation.apply(clean.mean(0, keepdim=True), RATE))
    if not Term(measurement).commutes_with_view:
        assert mixed < EXACT_DB
        return
    assert mixed > EXACT_DB
    if degradation.traits.phase != "unknown":
        faster = degradation.apply(resample(clean, RATE, 2 * RATE), 2 * RATE)
        assert snr(damaged, resample(faster, 2 * RATE, RATE)) > 25


@each_audio
def test_audio_maps_are_differentiable_and_leave_their_input_alone(name):
    degradation, clean, *_ = heard(name)
    samples = clean.clone().requires_grad_()
    damaged = degradation.apply(samples, RATE)
    [gradient] = torch.autograd.grad(damaged.square().sum(), samples)
    assert damaged.shape == clean.shape
    assert gradient.isfinite().all()
    assert gradient.any()
    assert torch.equal(samples, clean)


@each_audio
def test_audio_changes_in_each_of_its_regions_and_nowhere_else(name):
    degradation, clean, _, measurement = heard(name)
    regions, change = measurement.regions(), measurement.audible().samples - clean
    assert [region.start for region in regions] == sorted(region.start for region in regions)
    for region in regions:
        assert 0 <= region.start < region.stop <= clean.shape[-1]
        assert band(change[place(region)], region.low, region.high).abs().max() > 1e-4
    for samples in (clean, torch.randn_like(clean)):
        change = degradation.apply(samples, RATE) - samples
        assert outside(change, regions).norm() <= 1e-3 * change.norm()


@each_audio
def test_audio_hides_exactly_if_nothing_in_its_regions_gets_through(name):
    degradation, clean, observed, measurement = heard(name)
    junk = noise_inside(clean, measurement.regions())
    through = degradation.apply(clean + junk, RATE) - degradation.apply(clean, RATE)
    assert (through.norm() < 1e-3 * junk.norm()) == degradation.traits.hides
    if degradation.traits.hides:
        estimates = (degradation.estimate(x, RATE) for x in (observed, observed + junk))
        assert snr(*estimates) > 50


@each_audio
def test_audio_reads_the_phase_unless_it_is_lost(name):
    """A waveform and its negative have the same magnitudes."""
    degradation, clean, observed, _ = heard(name, channels=1)
    for undo in (
        degradation.estimate,
        degradation.baseline,
        lambda carrier, rate: degradation.put_back(carrier, clean.flip(-1), rate),
    ):
        is_blind = snr(undo(observed, RATE), undo(-observed, RATE)) > EXACT_DB
        assert is_blind == (degradation.traits.phase == "lost")


@each_audio
def test_audio_has_its_least_loss_at_the_truth_in_each_space_that_it_names(name):
    degradation, clean, observed, measurement = heard(name)
    term, view = Term(measurement), View.mono(measurement.observed)
    excerpt, spaces = Excerpt([term], "mel", view, observed), degradation.traits.spaces
    assert "output" in spaces
    assert set(spaces) <= set(SPACES)
    distance = output_distance(term, excerpt, 1, CPU)
    true, wrong = (distance(view.waveform(x)[None]) for x in (clean, clean.flip(-1)))
    assert true < 0.5 * wrong

    true_mel, observed_mel = view.log_mel(clean), view.log_mel(observed)
    known = known_in_mel(measurement, true_mel.shape[1])
    is_unchanged = bool((true_mel - observed_mel)[0, known].square().mean().sqrt() < 0.02)
    assert ("latent" in spaces) == ("mel" in spaces and is_unchanged)
    if "mel" in spaces:
        distance = mel_distance(term, excerpt, 0, CPU)
        assert distance(true_mel) < 0.5 * distance(true_mel.flip(1))


@each_audio
def test_an_audio_map_in_the_mel_does_what_the_map_of_the_waveform_does(name):
    """On bursts of noise, since a mel is too coarse to tell what a room does to each partial."""
    degradation, clean, *_ = heard(name, channels=1)
    loud = torch.arange(clean.shape[-1]) % (RATE // 2) < RATE // 5
    bursts = 0.3 * torch.randn_like(clean) * torch.where(loud, 1, 0.01)
    before, after = mel.log_mel(bursts), mel.log_mel(degradation.apply(bursts, RATE))
    if degradation.traits.hides and "mel" in degradation.traits.spaces:
        known = known_in_mel(heard(name).measurement, before.shape[1])
        assert (after - before)[0, known].norm() < 0.1 * (after - before).norm()
    elif "mel" in degradation.traits.spaces:
        assert (degradation.apply_mel(before) - after).norm() <= 0.4 * (before - after).norm()
    else:
        with pytest.raises(NotImplementedError):
            degradation.apply_mel(before)


@each_audio
@settings(max_examples=8)
@given(start=st.integers(0, 3 * RATE), length=st.integers(RATE // 2, RATE))
def test_an_audio_excerpt_is_damaged_as_that_part_of_the_whole(name, start, length):
    """There is silence around it, since a filter or a room carries sound over its edges."""
    degradation, clean, _, measurement = heard(name)
    stop, margin, alone = start + length, RATE // 10, torch.zeros_like(clean)
    alone[:, start + margin : stop - margin] = clean[:, start + margin : stop - margin]
    part, own = degradation.excerpt(start, stop), alone[:, start:stop]
    expected = degradation.apply(alone, RATE)[:, start:stop]
    torch.testing.assert_close(part.apply(own, RATE) if part else own, expected, atol=1e-4, rtol=0)
    assert (part.regions(length) if part else []) == [
        region._replace(start=max(region.start, start) - start, stop=min(region.stop, stop) - start)
        for region in measurement.regions()
        if region.start < stop and start < region.stop
    ]


@each_audio
def test_audio_put_back_makes_a_wrong_sample_agree_with_the_measurement(name):
    degradation, clean, observed, measurement = heard(name)
    wrong, traits = clean.flip(-1), degradation.traits
    result = measurement.put_back(wrong)
    before, after = (
        snr(measured(degradation, observed), measured(degradation, degradation.apply(x, RATE)))
        for x in (wrong, result)
    )
    # A map that is only typical of the true one cannot agree closely, nor can any below the noise.
    wanted = {"kept": 25, "lost": 15, "unknown": 4}[traits.phase]
    wanted = min(wanted, snr(observed, observed + 2 * traits.noise))
    assert before < wanted < after
    assert outside(result - observed, measurement.regions()).norm() <= 1e-3 * observed.norm()


@each_audio
def test_audio_put_back_keeps_what_a_right_sample_adds(name):
    """Without its phase, the negative of the truth is as right, and is not the observed carrier."""
    degradation, clean, observed, measurement = heard(name)
    right = -clean if degradation.traits.phase == "lost" else clean
    result = snr(right, measurement.put_back(right))
    assert result > snr(right, observed) + (0.5 if degradation.traits.phase == "unknown" else 6)
    # Where the map can be inverted, the sample has nothing to add.
    assert result > min(snr(right, measurement.put_back(right.flip(-1))) + 0.5, INVERTED_DB)


@each_audio
def test_the_audio_estimate_is_nearer_the_clean_than_the_damaged_is(name):
    """A fill is nearer in its spectrum though not in its waveform, and a filter may be either."""
    _, clean, _, measurement = heard(name)
    estimate, damaged = measurement.estimate(), measurement.audible().samples
    assert estimate.shape == clean.shape
    assert 0.7 < estimate.norm() / clean.norm() < 1.4
    in_spectrum = lsd(clean, estimate) / lsd(clean, damaged)
    output_distance = (estimate - clean).norm() / (damaged - clean).norm()
    assert min(in_spectrum, output_distance) < 0.99


@each_audio
def test_the_audio_baseline_is_not_the_untouched_audio(name):
    _, clean, observed, measurement = heard(name, channels=1)
    baseline = measurement.baseline()
    assert baseline.shape == clean.shape
    assert 0.5 < baseline.norm() / clean.norm() < 2
    for untouched in (observed, measurement.audible().samples):
        assert snr(untouched, baseline) < 60


@cache
def portrait():
    """At the size of the paper's pictures, for which the defaults are meant."""
    return Picture(resize(load(MEDIA / "example.png").pixels, (256, 256)).clamp(0, 1))


@cache
def seen(name):
    measurement = image.Measurement(portrait()).degraded_by(made(name, portrait()))
    [degradation] = measurement.degradations
    return Case(degradation, portrait().pixels, measurement.observed.pixels, measurement)


def enlarged(pixels, scale):
    return interpolate(pixels[None], scale_factor=scale)[0]


@each_picture
def test_picture_damage_is_its_tasks_and_is_described_by_the_same_class(name):
    """Another class would escape the tests below."""
    (task, _), (degradation, _, observed, measurement) = PICTURES[name], seen(name)
    assert degradation.task is task
    assert torch.equal(made(name, portrait()).apply(portrait().pixels), observed)
    attachments = (s.name for s in task.describe.settings if isinstance(s, Attachment))
    masks = dict.fromkeys(attachments, measurement.lost()[0].float())
    described = task.run(task.describe, measurement.observed, **masks).degradation
    assert type(described) is type(degradation)
    assert described.describe()


@each_picture
def test_picture_maps_are_linear_and_differentiable_and_have_their_scale(name):
    degradation, clean, observed, _ = seen(name)
    x, y = torch.randn(2, 1, *clean.shape, requires_grad=True)
    together = degradation.apply(-3 * x + y)
    torch.testing.assert_close(together, -3 * degradation.apply(x) + degradation.apply(y))
    assert torch.autograd.grad(together.sum(), x)[0].any()
    assert enlarged(observed, degradation.scale).shape == clean.shape


@each_picture
def test_a_picture_map_discards_exactly_if_twice_is_the_same_as_once(name):
    degradation, _, observed, _ = seen(name)
    twice = degradation.apply(observed)
    is_same = twice.shape == observed.shape and torch.allclose(twice, observed, atol=1e-5)
    assert is_same == degradation.discards


@each_picture
def test_a_picture_changes_exactly_where_it_says_that_pixels_are_lost(name):
    degradation, clean, _, measurement = seen(name)
    noise = torch.rand_like(clean) + 0.1
    changed = (enlarged(degradation.apply(noise), degradation.scale) != noise).any(0, keepdim=True)
    assert torch.equal(changed, enlarged(measurement.lost().float(), degradation.scale) > 0)


@each_picture
def test_a_picture_excerpt_is_damaged_as_that_part_of_the_whole(name):
    """There is black around it, since a filter carries light over its edges."""
    degradation, clean, _, measurement = seen(name)
    height, width = measurement.observed.size
    box = (height // 8, height * 3 // 4), (width // 4, width * 7 // 8)
    large, alone = image.scaled(box, degradation.scale), torch.zeros_like(clean)
    inner = tuple((start + 24, stop - 24) for start, stop in large)
    image.cut(alone, inner).copy_(image.cut(clean, inner))
    part = degradation.excerpt(box, measurement.observed.size).apply(image.cut(alone, large))
    torch.testing.assert_close(part, image.cut(degradation.apply(alone), box))


@each_picture
def test_picture_put_back_and_projection_make_a_wrong_sample_agree_with_the_measurement(name):
    degradation, clean, observed, measurement = seen(name)
    wrong = clean.flip(-2, -1)
    before, projected, after = (
        (degradation.apply(x) - observed).square().mean().sqrt()
        for x in (wrong, measurement.project(wrong), measurement.put_back(wrong))
    )
    assert after < min(0.005, 0.05 * before)
    assert projected < 0.3 * before


@each_picture
def test_picture_put_back_keeps_what_a_right_sample_adds(name):
    _, clean, _, measurement = seen(name)
    torch.testing.assert_close(measurement.put_back(clean), clean, atol=1e-4, rtol=0)


@each_picture
def test_the_picture_estimate_is_nearer_the_clean_than_the_damaged_is(name):
    """Only a model can guess what is lost at every width, and there the estimate does no harm."""
    degradation, clean, observed, measurement = seen(name)
    estimate, damaged = measurement.estimate(), enlarged(observed, degradation.scale)
    assert estimate.shape == clean.shape
    most = 0.95 if degradation.lost_width() < math.inf else 1
    assert (estimate - clean).norm() <= most * (damaged - clean).norm()


@pytest.mark.parametrize("name", JUDGED)
def test_a_judged_picture_is_nearest_to_its_own_reference(name, photo, monkeypatch):
    """Random features stand in for the networks, which would have to be downloaded."""
    features = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 5, stride=2), torch.nn.Tanh())
    stand_ins = {
        "embedder": lambda pixels: features(pixels).flatten(1),
        "layers": lambda pixels: [features(pixels).flatten(2)],
        "parser": lambda pixels: features(pixels).softmax(1),
    }
    for loader, network in stand_ins.items():
        monkeypatch.setattr(networks, loader, lambda source, network=network: network)
    (task, _), reference = PICTURES[name], made(name, photo)
    other = torch.rand(1, *photo.pixels.shape, requires_grad=True)
    for likeness in (reference, task.run(task.describe, reference.observed).degradation):
        own, far = (likeness.distance(x, Augmentation([])) for x in (photo.pixels[None], other))
        assert own < 0.1 * far
        assert torch.autograd.grad(far.sum(), other)[0].any()
