"""What an engine has to hold room for, before it compiles: the sites, and the slots at each."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

from harness_ext.backends.vllm.checkpoint import describe
from harness_ext.errors import UserError
from harness_ext.modifiers.affine import LOGITS, Step, fold
from harness_ext.modifiers.contract import Modifier
from harness_ext.modifiers.sites import ModelInfo, Site

Steps = dict[Site, list[Step]]


class Room(TypedDict):
    """The slots at one site, for the steps after its first. Each slot can hold any of them."""

    slots: int
    rank: int
    keep_norm: bool
    scoped: bool


class Plan(TypedDict):
    layers: str
    """The path of the list of decoder layers."""
    widths: dict[str, int]
    rooms: dict[str, Room]


def plan_for(modifiers: Sequence[Modifier], arguments: Mapping[str, Any]) -> Plan:
    """Make room for any of the modifiers, in any order and any of their languages."""
    if "pretrained" not in arguments:
        raise UserError("base=vllm needs pretrained=MODEL in --model_args.")
    checkpoint = describe(arguments["pretrained"], arguments)
    needs: dict[Site, list[_Need]] = defaultdict(list)
    for modifier in modifiers:
        for site, need in _needs(modifier, checkpoint.info).items():
            needs[site].append(need)
    plan = Plan(layers=checkpoint.layers, widths={}, rooms={})
    for site, by_modifier in sorted(needs.items(), key=lambda entry: entry[0].name):
        values = Site(site.name.replace(".k_proj", ".v_proj"))
        if values != site and values not in checkpoint.info.widths:
            raise UserError(f"{site} also gives the values, which vLLM keeps apart. Use base=hf.")
        info = checkpoint.info
        plan["widths"][site.name] = info.vocab_size if site == LOGITS else info.width(site)
        if rooms := [need.room for need in by_modifier if need.room["slots"]]:
            # A first step takes a slot too, once it follows another modifier's steps.
            firsts = sum(need.has_first for need in by_modifier) if len(by_modifier) > 1 else 0
            slots = firsts + sum(room["slots"] for room in rooms)
            plan["rooms"][site.name] = _widest(rooms) | {"slots": slots}
    return plan


def check_fit(plan: Plan, edits: Steps) -> None:
    """Refuse steps that the engine was not started for."""
    for site, steps in edits.items():
        room = plan["rooms"].get(site.name, _widest([]))
        exceeds = _widest([room, _room_for(steps)]) != room
        if site.name not in plan["widths"] or exceeds:
            raise UserError(
                f"vLLM was started without {'such an' if exceeds else 'an'} edit at {site}. Start "
                "it with this modifier, and set the modifier's language option."
            )


class _Need(NamedTuple):
    room: Room
    has_first: bool
    """Whether the first step does anything."""


def _needs(modifier: Modifier, model: ModelInfo) -> dict[Site, _Need]:
    """Return the most that any of a modifier's languages needs at each site."""
    needs, problems = dict[Site, _Need](), []
    for language in modifier.likely_languages:
        try:
            edits = modifier.checked_edits(model, language)
        except UserError as problem:  # It may serve some languages and not others.
            problems.append(problem)
            continue
        for site, steps in fold(edits, model).items():
            room, has_first = needs.get(site, (_widest([]), False))
            room = _widest([room, _room_for(steps)])
            needs[site] = _Need(room, has_first or not steps[0].is_identity)
    if len(problems) == len(modifier.likely_languages):
        raise problems[0]
    return needs


def _room_for(steps: Sequence[Step]) -> Room:
    return _widest(
        [
            Room(slots=len(steps) - 1, rank=s.rank, keep_norm=s.keep_norm, scoped=s.is_scoped)
            for s in steps
        ]
    )


def _widest(rooms: Sequence[Room]) -> Room:
    return Room(
        slots=max((room["slots"] for room in rooms), default=0),
        rank=max((room["rank"] for room in rooms), default=0),
        keep_norm=any(room["keep_norm"] for room in rooms),
        scoped=any(room["scoped"] for room in rooms),
    )
