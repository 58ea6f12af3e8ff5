"""The loss of each guide, behind a codec whose latent is the waveform itself."""

from dataclasses import dataclass, replace

import pytest
import torch
from declared import RATE, music

from geodesic_guidance.audio.damage.gaps.degradation import Gaps
from geodesic_guidance.audio.damage.phase.degradation import LostPhase
from geodesic_guidance.audio.damage.reverb.room import Room
from geodesic_guidance.audio.damage.reverb.unknown_room import UnknownRoom
from geodesic_guidance.audio.degradation import Degradation, Region, Traits
from geodesic_guidance.audio.dsp import mel
from geodesic_guidance.audio.dsp.spectra import low_pass
from geodesic_guidance.audio.guide.excerpt import Excerpt
from geodesic_guidance.audio.guide.losses import FEATURES, Term
from geodesic_guidance.audio.guide.mel_guide import MelCodec
from geodesic_guidance.audio.guide.wave_guide import WaveCodec
from geodesic_guidance.audio.measurement import Measurement
from geodesic_guidance.audio.recording import Recording, resample
from geodesic_guidance.core.errors import GeodesicError
from geodesic_guidance.restore.music import restore, whole_guide
from geodesic_guidance.restore.recipes import Choices


def same(x):
    return x


CODECS = {
    "mel": MelCodec(same, same, same, window_seconds=10.24, has_usable_waveform=True),
    "wave": WaveCodec(same, same, rate=32_000, hop=1),
}
each_guide = pytest.mark.parametrize("guide", CODECS)


class ForwardOnly(Degradation):
    """A loss needs only the forward map."""

    task = describe = estimate = put_back = baseline = None


@dataclass(frozen=True)
class Clipped(ForwardOnly):
    traits = Traits(linear=False, hides=False, phase="kept", noise=0, spaces=("output",))
    threshold: float

    def regions(self, length):
        return [Region(0, length)]

    def apply(self, samples, rate):
        return samples.clamp(-self.threshold, self.threshold)


@dataclass(frozen=True)
class FadedChannel(ForwardOnly):
    """The first channel alone is turned down."""

    gain: float

    @property
    def traits(self):
        return Traits(linear=True, hides=not self.gain, phase="kept", noise=0, spaces=("output",))

    def regions(self, length):
        return [Region(0, length, channels=(0,))]

    def apply(self, samples, rate):
        return torch.cat([self.gain * samples[:1], samples[1:]])


DAMAGE = {
    "clipped": lambda clean: Clipped(0.3 * clean.peak),
    "faded channel": lambda clean: FadedChannel(0.1),
}
each_damage = pytest.mark.parametrize("damage", DAMAGE)


def recording(level=1, rate=RATE, channels=1):
    """Half a second, with another passage in each channel."""
    passages = music(1).samples[0, : channels * RATE // 2].view(channels, -1)
    samples = resample(passages, RATE, rate)
    return Recording(level * samples / samples.abs().max(), rate)


def losses(guide, term, estimate, candidates):
    """Of each candidate, which is audio at the file's own level, rate and channels."""
    codec = CODECS[guide]
    view = codec.view(term.measurement.observed)
    loss = codec.guide(Excerpt([term], "output", view, estimate)).loss
    heard = (view.waveform(candidate) for candidate in candidates)
    return [loss(x if guide == "mel" else x.expand(2, -1)[None]).item() for x in heard]


def truth_over_best_rival(guide, degradation, clean, distance="waveform"):
    """The estimate errs only in what a model hears, since a sample can change nothing else."""
    measurement, truth = Measurement(clean).degraded_by(degradation), clean.samples
    error = 0.05 * clean.peak * low_pass(torch.randn(1, clean.length), clean.rate, 3000)
    error = (error - error.mean()) * torch.hann_window(clean.length)
    estimate = truth + error * CODECS[guide].view(measurement.observed).mix.sign()[:, None]
    candidates = truth, estimate, 0.8 * truth, 1.25 * truth, truth.flip(-1)
    own, *rivals = losses(guide, Term(measurement, distance), estimate, candidates)
    return own / min(rivals)


@each_guide
@each_damage
@pytest.mark.parametrize(
    ("level", "rate", "channels"), [(0.9, 16_000, 1), (0.02, 44_100, 2), (3, 8000, 3)]
)
def test_the_loss_is_least_at_the_truth_in_any_file(guide, damage, level, rate, channels):
    clean = recording(level, rate, channels)
    for distance in FEATURES:
        assert truth_over_best_rival(guide, DAMAGE[damage](clean), clean, distance) < 0.2


@each_guide
@each_damage
def test_that_damage_cannot_be_applied_to_what_the_model_hears(guide, damage, monkeypatch):
    clean = recording(0.02, 44_100, 3)
    assert truth_over_best_rival(guide, DAMAGE[damage](clean), clean) < 0.02
    monkeypatch.setattr(Term, "commutes_with_view", True)
    assert truth_over_best_rival(guide, DAMAGE[damage](clean), clean) > 0.9


@each_guide
def test_the_intact_channel_guides_where_the_other_is_lost(guide):
    assert truth_over_best_rival(guide, FadedChannel(0), recording(0.1, 44_100, 2)) < 0.02


def noisy(clean):
    gap = Gaps.at([(0.2, 0.3)], clean)
    return Measurement(clean).degraded_by(gap).with_noise(0.05 * clean.peak, seed=0)


@each_guide
@pytest.mark.parametrize("distance", FEATURES)
@pytest.mark.parametrize(("level", "rate", "channels"), [(1, 16_000, 1), (0.02, 44_100, 2)])
def test_each_distance_allows_for_the_noise(guide, distance, level, rate, channels):
    clean = recording(level, rate, channels)
    measurement, truth = noisy(clean), clean.samples
    observed = measurement.observed.samples
    candidates = truth, observed, 0.5 * truth, 2 * truth, truth.flip(-1)
    (own, copied, *wrong), (unaware, *_) = (
        losses(guide, Term(m, distance), observed, candidates)
        for m in (measurement, replace(measurement, noise=0))
    )
    best = min(copied, *wrong)
    assert own - best < 0.25 * (max(wrong) - best)
    assert own < 0.5 * min(wrong)
    assert own < 0.2 * unaware


def test_the_distance_in_the_mel_allows_for_the_noise():
    clean, codec = recording(0.02, 44_100, 2), CODECS["mel"]
    measurement = noisy(clean)
    view, observed = codec.view(measurement.observed), measurement.observed.samples
    aware, unaware = (
        codec.guide(Excerpt([Term(m)], "mel", view, observed)).loss
        for m in (measurement, replace(measurement, noise=0))
    )
    truth = view.log_mel(clean.samples)
    rivals = view.log_mel(observed), truth - 0.5, truth + 0.5
    assert aware(truth) < 1.1 * min(aware(rival) for rival in rivals)
    assert aware(truth) < 0.5 * unaware(truth)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_only_the_paper_recipe_ignores_the_noise(starter, recipe):
    measurement, choices = noisy(recording()), Choices(recipe, steps=2)
    pair = [Term(measurement)], [Term(replace(measurement, noise=0))]
    in_windows = {restore(terms, starter, choices).loss for terms in pair}
    guides = (whole_guide(terms, starter.codec, choices.for_music()) for terms in pair)
    whole = {guide.loss(guide.latent).item() for guide in guides}
    assert len(in_windows) == len(whole) == (1 if recipe == "paper" else 2)


def test_a_degradations_own_noise_is_added_and_remembered():
    class Hiss(Clipped):
        traits = replace(Clipped.traits, noise=0.03)

    clean = recording()
    measurement = Measurement(clean).degraded_by(Hiss(1)).with_noise(0.04, seed=5)
    assert measurement.noise == measurement.excerpt(0, 100).noise == pytest.approx(0.05)
    assert (measurement.observed.samples - clean.samples).std() == pytest.approx(0.05, rel=0.03)
    assert Measurement(clean).explained_by(Hiss(1)).noise == 0.03


def test_hiss_that_is_described_twice_counts_once_in_the_noise():
    class Hiss(Clipped):
        traits = replace(Clipped.traits, noise=0.03)
        wants_model = False

    once = Measurement(recording(), noise=0.04).explained_by(Hiss(1))
    assert once.explained_by(Hiss(1)).noise == pytest.approx(0.05)


def test_the_multi_resolution_loss_reads_only_the_magnitudes_that_were_measured():
    """Bursts further apart than the measured window may each have either sign."""
    bursts = torch.randn(10, 400)
    bursts = torch.nn.functional.pad(0.1 * (bursts - bursts.mean(1, keepdim=True)), (600, 600))
    signs = torch.tensor([1, -1] * 5)[:, None]
    one, other = bursts.view(1, -1), (signs * bursts).view(1, -1)
    torch.testing.assert_close(*(mel.stft_at(RATE)(x).abs() for x in (one, other)))

    def loss(carrier, *damage):
        term = Term(Measurement(Recording(carrier, RATE), damage), "multi-resolution STFT")
        return losses("mel", term, carrier, [0.9 * one])[0]

    assert loss(other, LostPhase()) == pytest.approx(loss(one, LostPhase()), rel=1e-3)
    assert loss(other) > 2 * loss(one)


@pytest.mark.parametrize("damage", [UnknownRoom(1.0), LostPhase()], ids=lambda d: type(d).__name__)
def test_the_waveform_distance_is_refused_without_the_phase(damage):
    known = Measurement(recording()).explained_by(Room.synthetic(RATE, 0.1, 0.9, seed=0))
    assert Term(known, "waveform").space("latent") == "output"
    with pytest.raises(GeodesicError, match="needs the phase"):
        Term(known.explained_by(damage), "waveform")
