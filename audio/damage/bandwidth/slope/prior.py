"""How likely a spectrum is for music that no filter has touched."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import logsumexp

from .filters import Array
from .profile import CENTRES

FILE = Path(__file__).with_name("prior.npz")
LEVEL_SPREAD_DB = 300
"""The overall level has so large a deviation that it plays no part."""
DEGREES_OF_FREEDOM = 20
"""Fewer give the tails more weight, so that an odd spectrum is weaker evidence of a filter."""


class Prior(NamedTuple):
    """A mixture of Student's t distributions over a `Profile`'s features, one a kind of music."""

    weights: Array
    means: Array
    """(kinds, features)."""
    covariances: Array
    """(kinds, features, features)."""

    def log_likelihood(self, features: Array, gains: Array) -> Array:
        """The log-likelihood of the music before each filter in `gains`, (filters, bands) in dB.

        Features that are NaN are marginalised out. A constant that all rows share is left off.
        """
        known = np.isfinite(features)
        is_level = (np.arange(len(features)) < len(CENTRES))[known]
        music = np.tile(features[known], (len(gains), 1))
        music[:, is_level] -= gains[:, known[: len(CENTRES)]] + music[0, is_level].mean()
        any_level = LEVEL_SPREAD_DB**2 * np.outer(is_level, is_level)
        terms = []
        for weight, mean, covariance in zip(*self, strict=True):
            root = linalg.cholesky(covariance[np.ix_(known, known)] + any_level, lower=True)
            white = linalg.solve_triangular(root, (music - mean[known]).T, lower=True)
            tail = np.log1p((white**2).sum(0) / DEGREES_OF_FREEDOM)
            scale = np.log(weight) - np.log(root.diagonal()).sum()
            terms.append(scale - (DEGREES_OF_FREEDOM + known.sum()) / 2 * tail)
        return np.asarray(logsumexp(terms, axis=0))


@cache
def fitted() -> Prior:
    """The prior that tools/starter/spectra.py fitted to the training music."""
    with np.load(FILE) as arrays:
        return Prior(*(arrays[name].astype(float) for name in Prior._fields))
