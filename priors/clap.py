"""CLAP's audio embeddings, for the Fréchet audio distance. AudioLDM2 brings a whole CLAP."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from ..audio.recording import Recording, resample
from .checkpoint import Checkpoint

RATE = 48_000
WINDOW_SECONDS = 10
INT16_PEAK = 32767


class Clap:
    """The audio half of the CLAP model that a checkpoint holds as its text encoder."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        from transformers import ClapFeatureExtractor

        self.model = checkpoint.load("text_encoder")
        self.extract = ClapFeatureExtractor.from_pretrained(checkpoint.folder / "feature_extractor")

    @property
    def is_trained(self) -> bool:
        """Whether the audio half was trained, which leaves statistics in its first batch norm."""
        return bool(self.model.audio_model.audio_encoder.batch_norm.running_mean.any())

    @torch.no_grad()
    def embed(self, audio: Recording) -> Tensor:
        """Return unit embeddings, (seconds, 512), of a zero-padded 10 s window every second.

        The audio is first rounded to 16 bits. All of this is as fadtk does it.
        """
        mono = resample(audio.samples.mean(0, keepdim=True), audio.rate, RATE)[0]
        mono = (mono.clamp(-1, 1) * INT16_PEAK).round() / INT16_PEAK
        size = WINDOW_SECONDS * RATE
        windows = pad(mono, (0, size - 1)).unfold(0, size, RATE)
        features = self.extract(list(windows.numpy()), sampling_rate=RATE, return_tensors="pt")
        features["input_features"] = features["input_features"].float()
        pooled = self.model.audio_model(**features).pooler_output
        return normalize(self.model.audio_projection(pooled), dim=-1)
