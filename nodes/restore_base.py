"""What Restore Audio and Restore Image share: diagnose, load a model if it can help, and repair."""

from typing import Any, NamedTuple

from comfy_api.latest import io

from ..restore.recipes import Choices
from ..restore.sampling import Restoration
from .sockets import Loss, join_reports, seed_input
from .wired_model import WiredModel, prompt_input, without_model

HIDDEN = [io.Hidden.unique_id, io.Hidden.dynprompt]


class Case(NamedTuple):
    """One item of a batch, after its diagnosis."""

    source: Any
    """The recording or picture as it came in."""
    term: Any
    """Task Loss's default term for its measurement."""
    diagnosis: Any
    report: str


class _Diagnosed(NamedTuple):
    settings: dict[str, Any]
    cases: list[Case]


_handed_over: list[_Diagnosed] = []
"""It takes a diagnosis to know whether a model is needed. The latest waits here, from ComfyUI's
question until the node runs, so that it is not made twice."""


def model_inputs(tooltip: str, *prompts: str) -> list[io.Input]:
    """The optional model with those prompts, and the seed that only a model uses."""
    seed = "With a model, another seed gives another repair."
    return [
        seed_input(seed, control_after_generate=False, advanced=True),
        io.Model.Input("model", optional=True, lazy=True, tooltip=tooltip),
        io.Vae.Input("vae", optional=True, lazy=True, tooltip="The model's VAE."),
        *map(prompt_input, prompts),
    ]


class RestoreNode(io.ComfyNode):
    """A subclass gives its schema, and the two steps that depend on the medium."""

    @classmethod
    def diagnose(cls, *args: Any, **settings: Any) -> list[Case]:
        """Diagnose each item of the batch. It takes the inputs that are not the model's by name."""
        raise NotImplementedError

    @classmethod
    def present(cls, cases: list[Case], results: list[Any]) -> tuple[Any, Any, dict[str, Any]]:
        """Return the restored batch, its removed part, and what the editor shows of them."""
        raise NotImplementedError

    @classmethod
    def check_lazy_status(cls, seed: int, **inputs: Any) -> list[str]:
        model, settings = WiredModel.of(cls, inputs), without_model(inputs)
        if not model.unloaded:
            return []
        cases = cls._cases(settings)
        _handed_over.append(_Diagnosed(settings, cases))
        return model.to_load(_loss(cases), Choices(seed=seed, is_prompted=model.is_prompted))

    @classmethod
    def execute(cls, seed: int, **inputs: Any) -> Any:
        model, cases = WiredModel.of(cls, inputs), cls._cases(without_model(inputs))
        done = model.restore(_loss(cases), Choices(seed=seed, is_prompted=model.is_prompted))
        restored, removed, shown = cls.present(cases, [item.result for item in done])
        report = join_reports(list(map(_report, cases, done)))
        return io.NodeOutput(restored, removed, report, ui={**shown, "geodesic_report": [report]})

    @classmethod
    def _cases(cls, settings: dict[str, Any]) -> list[Case]:
        earlier = _handed_over.pop() if _handed_over else None
        if earlier and _are_same(earlier.settings, settings):
            return earlier.cases
        return cls.diagnose(**settings)


def _are_same(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """ComfyUI passes the very same objects to each call within a run."""
    return first.keys() == second.keys() and all(first[name] is second[name] for name in first)


def _loss(cases: list[Case]) -> Loss:
    return tuple((case.term,) for case in cases)


def _report(case: Case, done: Restoration[Any]) -> str:
    return "\n".join(filter(None, [case.report, *done.outcome]))
