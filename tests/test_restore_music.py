"""The whole job on the starter prior."""

from dataclasses import replace

import pytest
import torch
from declared import FOUND, ONE_OF_EACH, fitted, made, music

from geodesic_guidance.audio.damage import TASKS
from geodesic_guidance.audio.damage.bandwidth.degradation import Bandwidth
from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.damage.gaps.operations import find as find_gaps
from geodesic_guidance.audio.dsp.spectra import Stft, low_pass, power
from geodesic_guidance.audio.guide import render
from geodesic_guidance.audio.guide.excerpt import Excerpt
from geodesic_guidance.audio.guide.linearised import Linearised
from geodesic_guidance.audio.guide.losses import FEATURES, Term
from geodesic_guidance.audio.guide.view import View
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording, resample
from geodesic_guidance.cli.arguments import AUDIO_METHODS
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.evaluate import audio_metrics
from geodesic_guidance.restore.diagnosis import examine, explain
from geodesic_guidance.restore.music import restore
from geodesic_guidance.restore.recipes import METHODS, Choices
from geodesic_guidance.restore.sampling import Sampler, unwatched

QUICK = Choices(steps=4)
each_task = pytest.mark.parametrize("task", [*ONE_OF_EACH, *FOUND])
WITH_CHEAP_LOSSES = [name for name in ONE_OF_EACH if "mel" in made(name, music()).traits.spaces]
each_rendering = pytest.mark.parametrize("rendering", ["envelope", "decoder"])


def damaged(audio, task):
    return Measurement(audio).degraded_by(fitted(task, audio))


def restored(measurement, prior, choices=QUICK):
    return restore([Term(measurement)], prior, choices).result.samples


def first(audio, seconds):
    return Recording(audio.samples[:, : round(seconds * audio.rate)], audio.rate)


def errors(clean, measurement, prior, choices):
    """Of the model's last mel, and of the result.

    The result alone cannot show that guidance works: the estimate and put-back make most of it.
    """
    updates = []
    result = restore([Term(measurement)], prior, choices, updates.append).result.samples
    truth = prior.codec.view(measurement.observed).log_mel(clean.samples)
    sample = prior.codec.decode(updates[-1].estimate).cpu()
    return (sample - truth).square().mean().sqrt(), audio_metrics.lsd(clean.samples, result)


def test_the_sample_is_far_better_than_unguided_from_the_same_start(clip, starter):
    clean = first(clip, 1.5)
    (guided, _), (unguided, _) = (
        errors(clean, damaged(clean, "gaps"), starter, Choices(strength=s)) for s in (1, 0)
    )
    assert guided < 0.75 * unguided


def test_a_gap_is_filled_far_better_than_from_noise_and_nothing_else_changes(clip, starter):
    measurement = Measurement(clip).degraded_by(Gaps.at([(1, 2)], clip))
    warm = restored(measurement, starter, Choices())
    cold = restored(measurement, starter, Choices(strength=0, start=1))
    assert torch.equal(warm[:, :16_000], clip.samples[:, :16_000])
    assert torch.equal(warm[:, 32_000:], clip.samples[:, 32_000:])
    ours, theirs = (audio_metrics.lsd(clip.samples, x, measurement.spans()) for x in (warm, cold))
    assert ours < 0.75 * theirs


def test_the_seed_decides_the_result(clip, starter):
    a, b, c = (restored(damaged(clip, "gaps"), starter, replace(QUICK, seed=s)) for s in (1, 1, 2))
    assert torch.equal(a, b)
    assert not torch.equal(a, c)


@pytest.mark.parametrize(("recipe", "decodes"), [("default", 4 + 1), ("fast", 1)])
def test_a_step_is_one_unet_pass_and_no_vocoder(clip, starter, recipe, decodes):
    calls, prior = [], object.__new__(type(starter))

    def counted(name, function):
        return lambda x, *rest: (calls.append((name, len(x))), function(x, *rest))[1]

    maps = {name: counted(name, getattr(starter.codec, name)) for name in ("decode", "vocode")}
    vars(prior).update(vars(starter), unet=counted("unet", starter.unet))
    prior.codec = replace(starter.codec, **maps)
    restored(damaged(first(clip, 1), "gaps"), prior, Choices(recipe))
    steps = Choices(recipe).for_music().steps
    assert sorted(calls) == [("decode", 1)] * decodes + [("unet", 1)] * steps


@pytest.mark.parametrize("task", WITH_CHEAP_LOSSES)
def test_the_cheap_losses_restore_as_well_as_the_waveform_loss(clip, starter, task):
    clean = first(clip, 1.5)
    measurement = damaged(clean, task)
    unguided, _ = errors(clean, measurement, starter, Choices(strength=0))
    exact_sample, exact_result = errors(clean, measurement, starter, Choices(in_output=True))
    for recipe in ("default", "fast"):
        sample, result = errors(clean, measurement, starter, Choices(recipe))
        assert sample < min(1.1 * exact_sample, 0.85 * unguided)
        assert result < 1.1 * exact_result


@pytest.mark.parametrize("task", ["gaps", "bandwidth", "phase", "reverb"])
@torch.no_grad()
def test_each_shortcut_ends_near_the_exact_paths_loss_in_the_waveform(clip, starter, task):
    measurement = damaged(first(clip, 1.5), task).prepared
    window = starter.codec.view(measurement.observed), measurement.estimate()
    in_waveform = starter.codec.guide(Excerpt([Term(measurement)], "output", *window))

    def loss(choices, is_exact=False):
        recipe = choices.for_music()
        guide = starter.codec.guide(Excerpt([Term(measurement)], recipe.space, *window))
        guide.shortcut = None if is_exact else guide.shortcut
        return in_waveform.loss(Sampler(starter, recipe, 0, 1, unwatched).sample(guide)).item()

    bound = 1.1 * loss(Choices(), is_exact=True)
    assert max(loss(Choices()), loss(Choices("fast"))) < bound < loss(Choices(strength=0))


@torch.no_grad()
def test_a_linear_decoder_is_its_own_linearisation():
    mixing, latent = torch.randn(16, 8, 1, 1), torch.randn(1, 8, 200, 16)

    def decode(z):
        return torch.pixel_shuffle(torch.conv2d(z, mixing) - 5, 4)[:, 0]

    decoder, moved = Linearised(decode), latent + torch.randn_like(latent)
    change = decode(moved) - decoder.exact(latent)
    assert (decoder.approximate(moved) - decode(moved)).norm() < 0.02 * change.norm()


@pytest.mark.parametrize("distance", FEATURES)
def test_guidance_lowers_each_distance(clip, starter, distance):
    terms = [Term(damaged(first(clip, 1), "gaps"), distance)]
    guided, unguided = (restore(terms, starter, Choices(steps=20, strength=s)).loss for s in (1, 0))
    assert guided < unguided


@pytest.mark.parametrize("method", AUDIO_METHODS)
@pytest.mark.parametrize("space", [{"recipe": "fast"}, {}, {"in_output": True}], ids=str)
def test_default_strength_works_in_every_loss_space(clip, starter, method, space):
    terms = [Term(damaged(first(clip, 0.6), "gaps"))]
    chosen = METHODS[method](**{"rounds": 3} if method == "ditto" else {})
    choices = Choices(method=chosen, steps=20, start=0.5, **space)
    guided, unguided = (restore(terms, starter, replace(choices, strength=s)).loss for s in (1, 0))
    assert guided < 0.95 * unguided


def test_more_steps_than_the_model_has_levels_takes_each_once(clip, starter):
    terms, updates = [Term(damaged(first(clip, 0.3), "gaps"))], []
    restoration = restore(terms, starter, Choices(steps=500, start=0.02), updates.append)
    assert "21 steps" in restoration.report
    assert len(updates) == updates[-1].total == 21


def test_a_centred_voice_stays_centred_when_the_phase_is_lost(song, clip):
    bed = resample(song.samples[:, -88_200:], song.rate, clip.rate)
    mix = bed + 2 * clip.samples[:, :32_000]
    out = restored(damaged(Recording(mix, clip.rate), "phase"), None)
    before, after = ((x[0] - x[1]).std() / x.sum(0).std() for x in (mix, out))
    assert after == pytest.approx(before, rel=0.25)


def test_losses_add_with_their_weights(clip, starter):
    terms = [Term(damaged(clip, "gaps")), Term(damaged(clip, "bandwidth"), "waveform", weight=3)]
    view = starter.codec.view(clip)
    sets = terms, terms[:1], terms[1:], [replace(terms[1], weight=1)]
    guides = [starter.codec.guide(Excerpt(some, "mel", view, clip.samples)) for some in sets]
    both, one, other, plain = (guide.loss(guide.latent).item() for guide in guides)
    assert both == pytest.approx(one + other)
    assert other == pytest.approx(3 * plain)


@each_task
@each_rendering
def test_channels_stay_linked(song, starter, task, rendering):
    voice = first(song, 1.5).samples[0]
    surround = Recording(torch.stack([voice, voice, 0 * voice, -0.5 * voice]), song.rate)
    measurement = damaged(surround, task)
    out = restored(measurement, starter, replace(QUICK, render=rendering))
    assert out.shape == surround.samples.shape
    if measurement.noise:  # Each channel has its own, which bounds how far they may come apart.
        assert max((out[0] - out[1]).std(), out[2].std()) < 2 * measurement.noise
        return
    heard = measurement.observed.samples
    if not heard[0].equal(heard[1]):  # The damage itself has parted them, in a few places.
        assert out[0, heard[0] == heard[1]].equal(out[1, heard[0] == heard[1]])
        return
    assert torch.equal(out[0], out[1])
    assert not out[2].any()
    polarity = -1 if measurement.has_phase else 1  # Magnitudes do not tell it.
    if Term(measurement).commutes_with_view:
        assert audio_metrics.snr(polarity * 0.5 * out[:1], out[3:]) > 30


@each_task
@pytest.mark.parametrize(("rate", "seconds"), [(8000, 0.1), (11_025, 0.731), (192_000, 0.3)])
def test_rate_length_and_level_are_kept(song, starter, task, rate, seconds):
    audio = first(
        Recording(0.01 * resample(first(song, 1).samples, song.rate, rate), rate), seconds
    )
    out = restored(damaged(audio, task), starter)
    assert out.shape == audio.samples.shape
    assert 0.6 < out.norm() / audio.samples.norm() < 1.4


@each_rendering
def test_a_fill_is_neither_dull_nor_mono_and_does_not_click(song, starter, rendering):
    measurement = Measurement(first(song, 5)).degraded_by(Gaps.at([(2, 3)], song))
    out = restored(measurement, starter, Choices(render=rendering))
    treble, side = out - low_pass(out, song.rate, 9000), out[:1] - out[1:]
    [(start, stop)] = measurement.spans()
    for part in (out, treble, side):
        around = torch.cat([part[:, :start], part[:, stop:]], dim=1)
        assert 0.4 < part[:, start:stop].std() / around.std() < 2.5
    steps = out.diff().abs()
    for edge in (start, stop):
        assert steps[:, edge - 5 : edge + 5].max() < 1.5 * steps[:, :start].max()


def test_the_side_and_the_treble_follow_the_decoders_onsets():
    estimate, view = 0.1 * torch.randn(2, 88_200), View(44_100, torch.ones(2) / 2, 1, 16_000, False)
    pulses = 0.07 * torch.randn(1, 32_000) * torch.where(torch.arange(32_000) % 8000 < 3000, 1, 0.1)
    out = render.by_waveform(estimate, pulses, view, use_waveform=True)
    stft = Stft.at(44_100)
    low, high = (
        power(stft(out))[band].sum(0).log() for band in (stft.hertz < 7000, stft.hertz > 9000)
    )
    side = power(stft(out[:1] - out[1:])).sum(0).log()
    assert torch.corrcoef(torch.stack([low, high, side])).min() > 0.95


@each_rendering
def test_bandwidth_over_many_windows_keeps_the_band_and_silence_and_does_not_pump(
    starter, rendering
):
    steady = 0.1 * torch.randn(1, 8 * 16_000)
    steady[:, :16_000] = 0
    measurement = Measurement(Recording(steady, 16_000)).degraded_by(Bandwidth(4000))
    choices = Choices(steps=10, window_seconds=2.56, render=rendering)
    out = restored(measurement, starter, choices)
    below = (low_pass(x, 16_000, 3800) for x in (measurement.observed.samples, out))
    assert audio_metrics.snr(*below) > 60
    assert out[:, :12_000].abs().max() < 1e-5
    stft = Stft.at(16_000)
    energy = power(stft(out[:, 20_000:]))
    new_band = 10 * energy[stft.hertz > 4100].sum(0).log10().unfold(0, 8, 4).mean(1)
    assert new_band.diff().abs().max() < 2  # dB. A seam would be a step or a dip.
    assert new_band.std() < 1.5
    spectrum = 10 * energy.mean(1).log10()
    at_cutoff, above = (spectrum[(stft.hertz - f).abs() < 100] for f in (4000, 4300))
    assert at_cutoff.min() > above.mean() - 4


def test_only_the_surroundings_of_gaps_are_sampled(song, starter):
    long = Recording(song.samples.repeat(1, 30), song.rate)
    times = [(0, 0.2), (100, 100.5), (100.4, 100.8), (239.7, 240)]
    measurement = Measurement(long).degraded_by(Gaps.at(times, long))
    restoration = restore([Term(measurement)], starter, Choices(steps=2))
    assert len(restoration.curves) == 3
    changed = (restoration.result.samples != measurement.observed.samples).any(0)
    assert (
        changed.sum() == sum(changed[a:b].sum() for a, b in measurement.spans()) > 1.29 * song.rate
    )


def test_a_band_above_the_prior_is_continued_and_reported(song, starter):
    measurement = Measurement(first(song, 2)).degraded_by(Bandwidth(10_000))
    restoration = restore([Term(measurement)], starter, QUICK)
    assert "ACE-Step" in restoration.report
    out = restoration.result.samples
    assert (out - low_pass(out, song.rate, 10_500)).std() > 1e-5


def test_nothing_to_repair_is_a_success(song, starter):
    silence = Recording(torch.zeros(2, 44_100), 44_100)
    findings = [(song, find_gaps(song)), (silence, find_gaps(silence, "0.2-0.4"))]
    findings += [(silence, examine(silence, task)) for task in TASKS.values()]
    for audio, finding in findings:
        restoration = restore([Term(explain(Measurement(audio), finding))], starter, QUICK)
        assert torch.equal(restoration.result.samples, audio.samples)
        assert "Nothing to repair" in restoration.report


def test_the_paper_recipe_makes_everything_anew(clip, starter):
    recipe = Choices("paper").for_music()
    assert (recipe.steps, recipe.from_noise, recipe.space) == (500, True, "output")
    out = restored(damaged(clip, "gaps"), starter, Choices("paper", steps=3))
    assert audio_metrics.snr(clip.samples[:, :8000], out[:, :8000]) < 3


def test_losses_on_different_recordings_are_refused(clip, starter):
    terms = [Term(damaged(clip, "gaps")), Term(damaged(first(clip, 1), "gaps"))]
    with pytest.raises(GeodesicError, match="same recording"):
        restore(terms, starter, QUICK)
