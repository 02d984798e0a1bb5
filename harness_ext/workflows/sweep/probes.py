"""Each setting on neutral prompts: its drift, and whether its own replies degenerate."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from harness_ext.backends.calls import Call
from harness_ext.backends.support import IN_MODEL
from harness_ext.core.identity import model_key
from harness_ext.core.reply import Item
from harness_ext.core.statistics import Estimate
from harness_ext.errors import UserError
from harness_ext.harness.model import ExtLM
from harness_ext.io.digest import digest
from harness_ext.io.files import read_text, write_text
from harness_ext.modifiers.contract import Modifier
from harness_ext.modifiers.edits import CONSTRAINTS
from harness_ext.report.runs import DAMAGE
from harness_ext.text.degenerate import degeneracy
from harness_ext.text.languages import language_name
from harness_ext.workflows.sweep.plan import Setting, SweepPlan
from harness_ext.workflows.trying import ask, requests_for

if TYPE_CHECKING:
    from harness_ext.workflows.drift import Drift

FORMAT = 1
_GENERATION = {"max_gen_toks": 32, "do_sample": False}
# Model-written, and in no benchmark or fit of ours.
_QUESTIONS = (
    "Why is the sea salty?",
    "How do I keep bread fresh?",
    "Tell a short story about a fox.",
    "What is a good way to save money?",
    "How does a bicycle pump work?",
    "Write a note to thank a teacher.",
    "What can I do on a rainy afternoon?",
    "Explain what a library is for.",
    "How do I remove a tea stain?",
    "Describe a busy railway station.",
    "Why do cats purr?",
    "How can I sleep better?",
    "What is a prime number?",
    "Invite a friend to dinner.",
    "How is paper recycled?",
    "What makes a photograph good?",
)


@dataclass(frozen=True)
class Probe:
    drift: Estimate
    no_drift: str | None = None
    """Why there is none."""
    is_unbounded: bool = False
    """Whether the setting rules out tokens or overflows, so that no limit on drift holds."""
    degenerate: Sequence[bool | None] | None = None
    """For each prompt, if the target tasks do not measure that."""
    left_out: Sequence[str] = ()
    """What the drift was measured without."""


class Probes:
    """Measures each setting once, and keeps what it found in `folder`."""

    def __init__(
        self, plan: SweepPlan, count: int, generates: bool, chat: bool, folder: Path
    ) -> None:
        self._plan, self._generates, self._chat, self._folder = plan, generates, chat, folder
        self._items = neutral_items(plan.languages, count)
        self._found = {setting: self._read(setting) for setting in plan.settings}

    def __getitem__(self, setting: Setting) -> Probe:
        return self._found[setting] or Probe(Estimate(), "it could not be measured")

    @property
    def pending(self) -> list[Setting]:
        return [setting for setting, probe in self._found.items() if not probe]

    def measure(self, loaded: ExtLM) -> None:
        meter = _DriftMeter(loaded.with_modifiers([]), self._items, self._chat)
        for setting in tqdm(self.pending, "Measuring drift", delay=2):
            try:
                lm = loaded.with_modifiers(setting.modifiers)
                probe = meter.measure(lm)
            except UserError as error:
                self._found[setting] = Probe(Estimate(), str(error).rstrip("."))
                continue
            if self._generates:
                probe = replace(probe, degenerate=self._degenerate(lm))
            self._found[setting] = probe
            if not self._generates or None not in (probe.degenerate or [None]):
                write_text(self._path(setting), json.dumps(asdict(probe)))

    def _degenerate(self, lm: ExtLM) -> list[bool | None] | None:
        with suppress(UserError):  # As when its modifiers act only on a task's answer schema.
            replies = ask(lm, self._items, _GENERATION, self._chat)
            return [None if r.missing else bool(degeneracy(r.answer)) for r in replies]
        return None

    def _path(self, setting: Setting) -> Path:
        model, described = self._plan.model, [m.describe() for m in setting.modifiers]
        same = model_key(model.base, model.arguments, model.weights, described)
        asked = [[item.prompt for item in self._items], _GENERATION, self._chat, self._generates]
        key = [FORMAT, same, asked, *_constraining(setting.modifiers)]
        return self._folder / f"{digest(key, 32)}.json"

    def _read(self, setting: Setting) -> Probe | None:
        with suppress(*DAMAGE):
            saved = json.loads(read_text(self._path(setting)))
            return Probe(**saved | {"drift": Estimate(**saved["drift"])})
        return None


def neutral_items(languages: Sequence[str], count: int) -> list[Item]:
    """Return `count` different prompts, or one for each language, which take turns."""
    turns: Sequence[str | None] = languages or [None]
    count = min(max(count, len(turns)), len(_QUESTIONS) * len(turns))
    items = []
    for number in range(count):
        lap, turn = divmod(number, len(turns))
        # Each language starts at another question, so none comes twice until all have come.
        start = turn * max(len(_QUESTIONS) // len(turns), 1)
        prompt, language = _QUESTIONS[(start + lap) % len(_QUESTIONS)], turns[turn]
        prompt += f" Answer in {language_name(language)}." if language else ""
        items.append(Item(str(number), prompt, language=language))
    return items


def _constraining(modifiers: Sequence[Modifier]) -> list[str]:
    return [m.name_in_stack for m in modifiers if {*m.edit_types_in_use} & {*CONSTRAINTS}]


class _DriftMeter:
    """Runs the unmodified model once, when the first setting needs it."""

    def __init__(self, unmodified: ExtLM, items: Sequence[Item], chat: bool) -> None:
        self._unmodified, self._items, self._chat = unmodified, items, chat

    def measure(self, lm: ExtLM) -> Probe:
        if not lm.modifiers:
            return Probe(Estimate(0.0, 0.0, (0.0, 0.0)))
        if lm.backend.name != "hf":
            return Probe(Estimate(), "only base=hf shows whole next-token distributions")
        if lm.base.backend != "causal":
            return Probe(Estimate(), "it is measured on decoder-only models")
        calls, plain = self._calls(lm), self._calls(self._unmodified)
        pairs = list(zip(calls, plain, strict=True))
        left_out = [f"the constraint of {name}" for name in _constraining(lm.modifiers)]
        if any(call.args[1] != own.args[1] for call, own in pairs):
            left_out.append("the changed decoding settings")
        edits = [
            [
                edit
                for edit in lm.stack.edits(lm.stack.language(c.instance))
                if type(edit) in IN_MODEL
            ]
            for c in calls
        ]
        if left_out and not any(edits) and all(call.args[0] == own.args[0] for call, own in pairs):
            return Probe(Estimate(), "it is not measured for constraints or decoding settings")
        prompts = [replace(own, args=(call.args[0], own.args[1])) for call, own in pairs]
        if (drift := self._drift.of(edits, self._tokens(prompts))).value == inf:
            return Probe(Estimate(), "it is infinite, as tokens are masked or overflow", True)
        return Probe(drift, left_out=left_out)

    @cached_property
    def _drift(self) -> "Drift":
        from harness_ext.backends.hf.backend import HFBackend
        from harness_ext.workflows.drift import Drift

        backend, calls = self._unmodified.backend, self._calls(self._unmodified)
        assert isinstance(backend, HFBackend)
        with backend.applying([]):
            replies = {row.call: row.tokens for row in backend.rows(calls)}
        written = [replies[call] for call in calls]
        return Drift(backend.lm.model, backend.applying, self._tokens(calls), written)

    def _calls(self, lm: ExtLM) -> list[Call]:
        return list(map(lm.stack.call, requests_for(lm, self._items, _GENERATION, self._chat)))

    def _tokens(self, calls: Sequence[Call]) -> list[list[int]]:
        new_row = self._unmodified.backend.new_row  # type: ignore[attr-defined]
        return [new_row(call).prompt.tolist() for call in calls]
