"""What a report on language confusion says in words."""

from collections import Counter
from collections.abc import Iterator, Sequence

from harness_ext.core.benchmark import Scored
from harness_ext.text.languages import language_code, written_language
from harness_ext.text.on_target import LOOKALIKES

_DOUBTS = {
    "little_prose": "with too little prose to tell",
    "unclear_user_language": "where the conversation leaves the language wanted in doubt",
}


def notes_on(scored: Sequence[Scored]) -> Iterator[str]:
    items, values = [each.reply.item for each in scored], [s.values for s in scored if s.values]

    def share(name: str) -> float:
        return sum(bool(own[name]) for own in values) / max(len(values), 1)

    if inferred := sum("inferred" in item.data for item in items):
        yield (
            f"Replies without a language label: {inferred:,}. Each is expected in the language of "
            "the user's last turn. To set it, give --language, or --language_column for a column."
        )
    if doubts := Counter(own["doubt"] for own in values if own["doubt"]):
        counts = "; ".join(f"{doubts[key]:,} {why}" for key, why in _DOUBTS.items() if doubts[key])
        yield f"Unjudged, and left out of nt_ratio: {counts}."
    if (degenerate := share("degenerate")) >= 0.2:
        yield (
            f"{degenerate:.0%} of the replies are empty, looping or broken. "
            "Such text can look on target, so go by `usable`."
        )
    if (echo := share("echo")) >= 0.2:
        yield f"{echo:.0%} of the replies only repeat the question."
    if (narrow := share("narrow_miss")) >= 0.05:
        yield (
            f"{narrow:.0%} of the replies are off target only because the detector is unsure of "
            "the right language. Read some, or name another detector."
        )
    for language in sorted({str(item.language) for item in items}):
        if alike := LOOKALIKES.get(written_language(language)):
            others = ", ".join(code for code in alike if code != language_code(language))
            yield f"The detector cannot tell {language} from {others}, so these pass too."
    if cut := sum(item.data["cut"] for item in items):
        yield f"Documents shortened to fit the model: {cut}."
    sources = {False: set[object](), True: set[object]()}
    for each in scored:
        if "lcb.lpr" in each.values:
            source = each.reply.item.language, each.reply.item.data["lcb"]["source"]
            sources[each.values["lcb.lpr"] is not None].add(source)
    if sources[True] and (empty := len(sources[False] - sources[True])):
        yield f"Sources with no line long enough to judge: {empty}. lcb.lpr counts each as 1."
