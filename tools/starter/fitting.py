"""The training loop that every starter network shares."""

import copy
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import mse_loss
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from .muon import Muon

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
CHECKPOINT_SECONDS = 180


def resume(fresh: Any, folder: Path) -> Any:
    network = type(fresh).from_pretrained(folder) if folder.exists() else fresh
    return network.float().to(DEVICE)


def fit(
    network: Any, loss: Callable[[], Tensor], rate: float, minutes: float, folder: Path
) -> None:
    """Warm up, hold, then decay to zero as the time runs out. Saves a moving average."""
    optimiser = Muon(network.train())
    average: Any = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.99))
    spent, saved, step, recent = 0.0, 0.0, 0, []
    while spent < 60 * minutes:
        began = time.process_time() if DEVICE.type == "cpu" else time.monotonic()
        value = loss()
        network.zero_grad()
        value.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        step += 1
        optimiser.step(rate * min(step / 50, 1, (1 - spent / (60 * minutes)) / 0.7))
        average.update_parameters(network)
        recent.append(value.item())
        spent += (time.process_time() if DEVICE.type == "cpu" else time.monotonic()) - began
        if spent - saved > CHECKPOINT_SECONDS or spent >= 60 * minutes:
            copy.deepcopy(average.module).half().save_pretrained(folder)
            print(f"{spent / 60:.0f} min, step {step}: {sum(recent) / len(recent):.4f}", flush=True)
            saved, recent = spent, []


def velocity_loss(predict: Callable[..., Any], scheduler: Any, clean: Tensor) -> Tensor:
    strata = (torch.arange(len(clean)) + torch.rand(len(clean))) / len(clean)
    # Restoration spends its steps at low and middle noise, so training does too.
    t = (1000 * strata**1.4).long().clamp(max=999).to(DEVICE)
    noise = torch.randn_like(clean)
    predicted = predict(scheduler.add_noise(clean, noise, t), t, None).sample
    return mse_loss(predicted, scheduler.get_velocity(clean, noise, t))


def write_index(folder: Path, index: dict[str, object]) -> None:
    (folder / "model_index.json").write_text(json.dumps(index, indent=2) + "\n")
