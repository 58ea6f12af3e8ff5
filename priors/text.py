"""Prompts for AudioLDM2 and MusicLDM. The encoders run on the CPU and are dropped after use."""

import logging
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from .checkpoint import Checkpoint, Prompt

GENERATED_STATES = 8


class TextEncoder:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint

    def __call__(self, text: str) -> Prompt:
        return self._encode(text) if text else self.empty

    @cached_property
    def empty(self) -> Prompt:
        """The empty text through the whole stack, as diffusers has it. Zeros are not the same."""
        return self._encode("")

    @torch.no_grad()
    def _encode(self, text: str) -> Prompt:
        if not self.checkpoint.takes_prompts:
            if text:
                logging.warning("This model was trained without prompts, so %r has no effect.", text)
            return Prompt(torch.zeros(1, 1, 1))
        clap = self._clap(text)
        if "text_encoder_2" not in self.checkpoint.components:
            return Prompt(clap)
        t5 = self.checkpoint.load("text_encoder_2")(**self._tokens("tokenizer_2", text))[0]
        return Prompt(self._generate(clap, t5), t5)

    def _tokens(self, tokenizer: str, text: str) -> dict[str, Any]:
        from transformers import AutoTokenizer

        tokenize = AutoTokenizer.from_pretrained(self.checkpoint.folder / tokenizer)
        return {"input_ids": tokenize(text, truncation=True, return_tensors="pt").input_ids}

    def _clap(self, text: str) -> Tensor:
        clap = self.checkpoint.load("text_encoder")
        pooled = clap.text_model(**self._tokens("tokenizer", text)).pooler_output
        return normalize(clap.text_projection(pooled), dim=-1)[:, None]

    def _generate(self, clap: Tensor, t5: Tensor) -> Tensor:
        """GPT-2 continues the projected embeddings with its own hidden states."""
        masks = (torch.ones(states.shape[:2], dtype=torch.long) for states in (clap, t5))
        states: Tensor = self.checkpoint.load("projection_model")(clap, t5, *masks).hidden_states
        gpt2 = self.checkpoint.load("language_model").base_model
        for _ in range(GENERATED_STATES):
            hidden = gpt2(inputs_embeds=states, use_cache=False).last_hidden_state
            states = torch.cat([states, hidden[:, -1:]], dim=1)
        return states[:, -GENERATED_STATES:]
