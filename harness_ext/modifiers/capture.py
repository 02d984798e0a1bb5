"""Recording what a model's units do on a corpus, in one pass for all languages."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from harness_ext.errors import UserError
from harness_ext.modifiers.layout import Layout, tensor_of
from harness_ext.modifiers.sites import Site
from harness_ext.modifiers.spill import Matrix, Spill
from harness_ext.stats import Floats

Indices = NDArray[np.intp]
_MAX_BATCH_TEXTS = 64
_MAX_THREADS = 16


@dataclass(frozen=True)
class Activations:
    """Each text's mean at each unit. Units are numbered through the sites, in order."""

    widths: Mapping[Site, int]
    languages: Sequence[str]
    labels: Indices
    """For each text, the index of its language."""
    means: Spill
    positive_share: Floats | None = None
    """If asked for: by language and unit, the share of tokens on which the unit is above 0."""

    def score(self, function: Callable[[Matrix], Floats]) -> Floats:
        """Apply `function` to blocks of texts by units, and join its results along the units."""
        starts = self.means.block_starts
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
            scores = pool.map(lambda start: function(self.means.block(start)), starts)
            return np.concatenate(list(tqdm(scores, "Scoring units", len(starts))), axis=-1)

    def medians(self, units: Mapping[str, Indices]) -> dict[str, Matrix]:
        """For each language, the median over its texts of each of its `units`."""
        distinct = np.unique(np.concatenate(list(units.values())))
        means = self.means.take(distinct)
        medians = {}
        for language, chosen in units.items():
            texts = self.labels == self.languages.index(language)
            medians[language] = np.median(means[texts][:, distinct.searchsorted(chosen)], axis=0)
        return medians

    def by_site(self, units: Indices) -> Iterator[tuple[Site, NDArray[np.bool_], Indices]]:
        """For each site with any of `units`: which of them are there, and their indices in it."""
        for site, columns in _columns(self.widths).items():
            if (there := (columns.start <= units) & (units < columns.stop)).any():
                yield site, there, units[there] - columns.start


def batches(tokens: Sequence[Sequence[int]], batch_tokens: int) -> Iterator[list[int]]:
    """Indices of texts of similar length, longest first so that a lack of memory shows at once."""
    order = sorted(range(len(tokens)), key=lambda index: -len(tokens[index]))
    start = 0
    while start < len(order):
        size = min(max(batch_tokens // len(tokens[order[start]]), 1), _MAX_BATCH_TEXTS)
        yield order[start : start + size]
        start += size


def pad(texts: Sequence[Sequence[int]], device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Ids and mask, padded on the right, where a causal model's real tokens cannot see it."""
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(text) for text in texts], batch_first=True)
    mask = torch.arange(ids.shape[1]) < torch.tensor([len(text) for text in texts])[:, None]
    return ids.to(device), mask.to(device)


@torch.inference_mode()
def capture(
    layout: Layout,
    sites: Sequence[Site],
    tokens: Mapping[str, Sequence[Sequence[int]]],
    means: Spill,
    batch_tokens: int,
    count_positive: bool,
    skip_first: bool,
) -> Activations:
    texts = [text for language in tokens.values() for text in language]
    labels = np.repeat(np.arange(len(tokens)), [len(language) for language in tokens.values()])
    widths = {site: layout.outputs[site].width for site in sites}
    positive = np.zeros((len(tokens), means.columns if count_positive else 0))
    sums: dict[Site, torch.Tensor] = {}
    positives: dict[Site, torch.Tensor] = {}
    masks: dict[torch.device, torch.Tensor] = {}

    def record(site: Site, module: Any, inputs: Any, output: Any) -> None:
        units = tensor_of(output)
        mask = masks[units.device]
        units = units.reshape(len(mask), -1, units.shape[-1]).float()
        sums[site] = torch.bmm(mask, units)[:, 0]
        if count_positive:
            positives[site] = torch.bmm(mask, units.sign().clamp_(min=0))[:, 0]

    def gathered(by_site: Mapping[Site, torch.Tensor]) -> Matrix:
        return torch.cat([by_site[site].cpu() for site in sites], dim=1).numpy()

    order, token_counts = [], np.zeros((len(tokens), 1))
    with ExitStack() as stack:
        for site in sites:
            hook = partial(record, site)
            stack.enter_context(layout.outputs[site].module.register_forward_hook(hook))
        total = sum(map(len, texts))
        progress = stack.enter_context(tqdm(desc="Reading the corpus", total=total, unit="token"))
        for batch in batches(texts, batch_tokens):
            ids, mask = pad([texts[index] for index in batch], layout.model.device)
            if skip_first:
                mask[:, 0] = mask.sum(dim=1) == 1
            for device in {layout.outputs[site].device for site in sites}:
                masks[device] = mask[:, None].to(device, torch.float32)
            layout.model.base_model(input_ids=ids, use_cache=False)
            lengths = mask.sum(dim=1, keepdim=True).float().cpu().numpy()
            np.add.at(token_counts, labels[batch], lengths)
            if not np.isfinite(batch_means := gathered(sums) / lengths).all():
                raise UserError("The model's activations overflow. Use dtype=bfloat16 or float32.")
            means.append(batch_means)
            if count_positive:
                for label, counts in zip(labels[batch], gathered(positives), strict=True):
                    positive[label] += counts
            order += batch
            progress.update(sum(len(texts[index]) for index in batch))
    shares = positive / token_counts if count_positive else None
    return Activations(widths, list(tokens), labels[order], means, shares)


def _columns(widths: Mapping[Site, int]) -> dict[Site, range]:
    ends = accumulate(widths.values())
    return {site: range(end - widths[site], end) for site, end in zip(widths, ends, strict=True)}
