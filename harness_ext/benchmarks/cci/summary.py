"""CCI results as text for the terminal."""

from harness_ext.core.reply import Json
from harness_ext.io.formatting import interval, number, paragraphs, table
from harness_ext.text.advice import list_reasons

_BAR_WIDTH = 30


def bar_chart(result: Json) -> str:
    """Draw one sentence's generality in each culture, highest first, and each target's CCI."""
    targets = result["targets"]
    rows = [
        [
            f"{name}{' *' * (name in targets)}",
            number(value, ".2f"),
            "█" * round(_BAR_WIDTH * (value or 0)),
        ]
        for name, value in sorted(result["generality"].items(), key=lambda item: -(item[1] or 0))
    ]
    samples = f"{result['samples']} sample" + "s" * (result["samples"] != 1)
    lines = [
        f"CCI for {name}: {number(target['cci'], '+.3f')} "
        f"(SD {number(target['spread'], '.3f')} over {samples})"
        for name, target in targets.items()
    ]
    missing = f"No answer: {list_reasons(result['unanswered'])}." if result["unanswered"] else ""
    return paragraphs(table(rows, ["culture", "generality", ""]), "\n".join(lines), missing)


def band_table(result: Json) -> str:
    rows = [
        [
            band["band"],
            band["items"],
            *(
                f"{number(band[metric], '.3f')} ({interval(band[f'{metric}_interval'], '.3f')})"
                for metric in result["metrics"]
            ),
        ]
        for band in result["bands"]
    ]
    return table(rows, [f"CCI for {result['target']}", "items", *result["metrics"]])
