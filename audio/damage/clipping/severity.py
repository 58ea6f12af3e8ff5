"""How much a recording has lost to clipping, judged by a quick repair of a sample of it."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ...dsp.spectra import TINY
from ...recording import Recording
from .declipping import sketch
from .degradation import Clipping

PIECE_SECONDS, PIECES = 0.2, 12
"""So many pieces of this length are repaired, however long the recording is."""
MARGIN_SECONDS = 0.05
"""Each is seen with this much on both sides."""
PIECES_A_BLOCK = 32


class Severity(NamedTuple):
    """What clipping has cost, and the measures that tell it from a square wave."""

    sdr: float
    """The ratio of signal to distortion that the clipping leaves, in dB."""
    share: float
    """Of all samples, those that are clipped."""
    rise: float
    """The root mean square of what they lost, over their plateau's ripple."""
    steepness: float
    """The lower quartile of the steps across zero, over the level."""
    symmetry: float
    """The lower quartiles of the steps onto and off a plateau: the lesser over the greater."""


def severity(audio: Recording, clipping: Clipping) -> Severity:
    """Repair a few pieces roughly, and scale what they had lost up to the whole recording.

    A piece is drawn by the square of its count of clipped samples, as its distortion grows too.
    """
    size, margin = (round(seconds * audio.rate) for seconds in (PIECE_SECONDS, MARGIN_SECONDS))
    counts, energy = _survey(audio, clipping, size)
    chances = counts.square() / counts.square().sum()
    drawn = torch.searchsorted(chances.cumsum(0), (torch.arange(PIECES) + 0.5) / PIECES)
    lost = gained = 0.0
    steps = []
    for piece, draws in zip(*(x.tolist() for x in drawn.unique(return_counts=True)), strict=True):
        start = max(0, piece * size - margin)
        observed = audio.samples[:, start : (piece + 1) * size + margin].float()
        here = Clipping(clipping.plateaus, ((0, observed.shape[-1]),))
        bounds, own = here.bounds(observed), slice(piece * size - start, (piece + 1) * size - start)
        restored, weight = (
            sketch(bounds, audio.rate)[:, own],
            draws / PIECES / float(chances[piece]),
        )
        lost += weight * float((restored - observed[:, own]).square().sum())
        gained += weight * float(restored.square().sum() - observed[:, own].square().sum())
        steps.append(_steps(observed, here.clipped(observed)))
    count = float(counts.sum())
    across, *edges = (_quartile(torch.cat(sizes)) for sizes in zip(*steps, strict=True))
    return Severity(
        sdr=10 * math.log10(max(energy + gained, energy) / (lost + TINY)),
        share=count / audio.samples.numel(),
        rise=math.sqrt(lost / count) / (bounds.noise + TINY),
        steepness=across / bounds.level,
        symmetry=min(edges) / (max(edges) + TINY),
    )


def _steps(observed: Tensor, clipped: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The sizes of the steps across zero, onto a plateau, and off one."""
    sizes, edges = observed.diff().abs(), clipped.short().diff()
    return sizes[(observed > 0).diff()], sizes[edges > 0], sizes[edges < 0]


def _quartile(values: Tensor) -> float:
    return float(values.quantile(0.25)) if len(values) else 0.0


def _survey(audio: Recording, clipping: Clipping, size: int) -> tuple[Tensor, float]:
    """The clipped samples in each piece of `size`, and the energy of the whole."""
    everywhere, counts, energy = Clipping(clipping.plateaus, ((0, audio.length),)), [], 0.0
    for block in audio.samples.split(PIECES_A_BLOCK * size, dim=-1):
        counts += [
            piece.count_nonzero() for piece in everywhere.clipped(block.float()).split(size, -1)
        ]
        energy += float(block.square().sum())
    return torch.stack(counts).double(), energy
