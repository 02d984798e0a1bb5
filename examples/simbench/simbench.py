"""SimBench (Hu et al., 2025) as a harness-ext benchmark."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from math import inf
from pathlib import Path
from statistics import fmean

from harness_ext import Benchmark, Item, Metric, Reply, find_pairs, hookimpl, read_table

COLUMNS = ["group_prompt_template", "input_template", "human_answer", "dataset_name"]
REQUEST = "What percentage of people like you would choose each option? Reply only with JSON: "


def distance(first: Mapping[str, float], second: Mapping[str, float]) -> float:
    """Give the total variation distance between two sets of weights."""
    totals = sum(first.values()), sum(second.values())
    return sum(abs(first[key] / totals[0] - second[key] / totals[1]) for key in first) / 2


def stated_shares(reply: Reply, keys: list[str]) -> dict[str, float] | None:
    found = find_pairs(reply.answer, keys)
    pairs = getattr(found, "pairs", ())  # Otherwise it is the reason why there are none.
    shares = {pair.key.strip("()").upper(): pair.value for pair in pairs}
    is_whole = len(pairs) == len(keys) and shares.keys() == set(keys)
    return shares if is_whole and min(shares.values()) >= 0 and any(shares.values()) else None


class SimBench(Benchmark):
    """How closely a model predicts a group's answers, by SimBench."""

    name = "simbench"
    metrics = (
        Metric("simbench", "0 for a uniform guess, 100 for people's shares", bounds=(-inf, 100)),
        Metric("answered", "the share of replies that give every option a number", floor=0.9),
    )
    group_by = ("dataset",)
    asking_options = ("data",)

    data: Path
    """The items, as JSON Lines."""

    def items(self) -> Iterator[Item]:
        rows, from_uniform = read_table(self.data, COLUMNS), defaultdict(list)
        for row in rows:
            if not isinstance(people := row.cells["human_answer"], dict):
                raise row.error("`human_answer` is not an object. Give each option's share.")
            uniform = dict.fromkeys(people, 1)
            from_uniform[row.text("dataset_name")].append(distance(people, uniform))
        scales = {dataset: fmean(distances) for dataset, distances in from_uniform.items()}
        for number, row in enumerate(rows, start=1):
            people, dataset = row.cells["human_answer"], row.text("dataset_name")
            form = "{" + ", ".join(f'"{key}": _' for key in people) + "}"
            parts = row.text("group_prompt_template"), row.text("input_template"), REQUEST + form
            percent = {"type": "integer", "minimum": 0, "maximum": 100}
            yield Item(
                str(number),
                "\n\n".join(parts),
                data={"people": people, "scale": scales[dataset]},
                groups={"dataset": dataset},
                schema={
                    "type": "object",
                    "properties": dict.fromkeys(people, percent),
                    "required": list(people),
                    "additionalProperties": False,
                },
            )

    def score(self, reply: Reply) -> dict[str, float]:
        people, scale = reply.item.data["people"], reply.item.data["scale"]
        shares = stated_shares(reply, list(people))
        # No answer counts as a uniform guess, so that skipping hard items gains nothing.
        error = distance(people, shares or dict.fromkeys(people, 1))
        return {"simbench": 100 * (1 - error / scale), "answered": shares is not None}


@hookimpl
def harness_ext_benchmarks() -> list[type[Benchmark]]:
    return [SimBench]
