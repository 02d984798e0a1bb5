"""An item that is put to a model, its reply, and how both are kept in a samples log."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from harness_ext.core.outcomes import Missing, Outcome
from harness_ext.core.reasoning import strip_reasoning

Json = Mapping[str, Any]
"""Data as JSON holds it, whose keys are not known here."""


@dataclass(frozen=True)
class EarlyStop:
    """Tells when nothing that may follow an answer can change its score."""

    last_character: str
    is_complete: Callable[[str], bool]


@dataclass(frozen=True, slots=True)
class Item:
    """One request. Those with the same `id` are asked together, and `--limit` counts ids."""

    id: str
    prompt: str
    data: Json = field(default_factory=dict)
    """What scoring needs to know. It is saved with the reply, so it must be JSON."""
    groups: Mapping[str, str] = field(default_factory=dict)
    """Its place in each breakdown that the benchmark names in `group_by`."""
    language: str | None = None
    """The language of the reply that it asks for, which modifiers follow."""
    reference: str | None = None
    """A good reply, against which `compare` measures changes in content."""
    schema: Json | None = None
    """The JSON schema of an answer, which `answer_format` holds replies to."""
    continuations: tuple[str, ...] = ()
    """Texts whose log-probabilities are wanted, in place of a reply."""
    sample: int = 0
    """Its number among repeats of one prompt. Each gets a seed of its own."""
    stop: str | None = None
    """What a model without a chat template writes past its answer, if not the benchmark's."""
    messages: Sequence[Mapping[str, str]] = ()
    """A conversation, which a chat model gets in place of `prompt`. Each has a role and content."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", str(self.id))
        if isinstance(self.continuations, str):
            raise TypeError("An item's continuations are a tuple of strings, not one string.")
        object.__setattr__(self, "continuations", tuple(self.continuations))

    def group(self, name: str) -> str | None:
        return self.groups.get(name, self.language if name == "language" else None)

    def as_record(self) -> dict[str, object]:
        known = {key: getattr(self, name) for name, key in _KEYS.items()}
        optional = {key: value for key, value in known.items() if value not in (None, (), {})}
        return {**self.data, "target_language": None, **optional}

    @classmethod
    def read(cls, record: Json) -> Self:
        known = {name: record[key] for name, key in _KEYS.items() if record.get(key) is not None}
        data = {key: value for key, value in record.items() if key not in RESERVED_KEYS}
        return cls(prompt="", data=data, **known)


_KEYS = {name: name for name in ("id", "groups", "reference", "continuations", "sample")}
_KEYS |= {"language": "target_language", "schema": "answer_schema"}
RESERVED_KEYS = {
    *_KEYS.values(),
    "starts_in_reasoning",
    "outcome",
    "settings",
    "asks",
    "format",
    "run",
}
_NOTHING_KNOWN = Outcome()


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model gave for an item. One that ends inside its reasoning is missing."""

    item: Item
    text: str
    starts_in_reasoning: bool = False
    outcome: Outcome = _NOTHING_KNOWN
    settings: Json = field(default_factory=dict)
    """The prompt's and the decoding's part of the signature, where the run is known."""
    logprobs: tuple[float, ...] = ()
    """Those of the item's continuations."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "outcome", self.outcome.given(self.text, self.starts_in_reasoning))

    @classmethod
    def stand_in(cls, item: Item, text: str = "") -> Self:
        """Make up a reply, to try a benchmark's scoring on."""
        likelihoods = (-1.0,) * len(item.continuations)
        return cls(item, "" if likelihoods else text, logprobs=likelihoods)

    @property
    def missing(self) -> Missing | None:
        return self.outcome.missing

    @property
    def answer(self) -> str:
        """The text without its reasoning."""
        return strip_reasoning(self.text, self.starts_in_reasoning) or ""

    def as_record(self) -> dict[str, object]:
        """Give all but the text and log-probabilities, which lm-eval logs itself."""
        return self.item.as_record() | {
            "starts_in_reasoning": self.starts_in_reasoning,
            "outcome": self.outcome.as_record(),
            "settings": self.settings,
        }

    @classmethod
    def read(cls, record: Json, results: Sequence[Any]) -> Self:
        """Join a record to lm-eval's results: one text, or a likelihood for each continuation."""
        item = Item.read(record)
        text = "" if item.continuations else results[0]
        if not isinstance(text, str):
            raise TypeError(f"The model returned {text!r} in place of text.")
        return cls(
            item,
            text,
            record["starts_in_reasoning"],
            Outcome.read(record.get("outcome")),
            record["settings"],
            tuple(float(result[0]) for result in results) if item.continuations else (),
        )
