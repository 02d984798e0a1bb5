"""Recording what a model's units do on a corpus, in one pass for all its labels."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from harness_ext.backends.hf.batching import is_out_of_memory
from harness_ext.backends.hf.layout import Layout, input_device, tensor_of
from harness_ext.core.statistics import Floats
from harness_ext.errors import UserError, brief
from harness_ext.modifiers.sites import Site
from harness_ext.workflows.fit.disk_matrix import DiskMatrix, Matrix
from harness_ext.workflows.fit.processes import ProcessGroup

Indices = NDArray[np.intp]
_MAX_BATCH_TEXTS = 64
_MAX_THREADS = 16


@dataclass(frozen=True)
class Activations:
    """Holds each text's mean activation at each unit, numbered through the sites in order."""

    widths: Mapping[Site, int]
    languages: Sequence[str]
    """The corpus's labels, which need not be languages."""
    labels: Indices
    """For each row of `means`, the index of its text's label."""
    means: DiskMatrix
    positive_share: Floats | None = None
    """If asked for: by language and unit, the share of tokens on which the unit is above 0."""
    order: Indices | None = None
    """For each row of `means`, its text's place in the corpus. By default, rows are in order."""

    def at(self, site: Site) -> dict[str, Matrix]:
        """Return, for each label, its texts by the site's units, with the texts in their order."""
        if site not in self.widths:
            raise UserError(f"{site} was not recorded. Name it in `run.activations`.")
        first = sum(self.widths[earlier] for earlier in takewhile(site.__ne__, self.widths))
        rows = slice(None) if self.order is None else np.argsort(self.order)
        means = self.means.take(np.arange(first, first + self.widths[site]))[rows]
        return {name: means[self.labels[rows] == n] for n, name in enumerate(self.languages)}

    def score(self, function: Callable[[Matrix], Floats]) -> Floats:
        """Apply `function` to blocks of texts by units, and join its results along the units."""
        starts = self.means.block_starts
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
            scores = pool.map(lambda start: function(self.means.block(start)), starts)
            return np.concatenate(list(tqdm(scores, "Scoring units", len(starts))), axis=-1)

    def medians(self, units: Mapping[str, Indices]) -> dict[str, Matrix]:
        """Return, for each language, the median over its texts of each of its `units`."""
        distinct = np.unique(np.concatenate(list(units.values())))
        means = self.means.take(distinct)
        medians = {}
        for language, chosen in units.items():
            texts = self.labels == self.languages.index(language)
            medians[language] = np.median(means[texts][:, distinct.searchsorted(chosen)], axis=0)
        return medians

    def by_site(self, units: Indices) -> Iterator[tuple[Site, NDArray[np.bool_], Indices]]:
        """Yield each site that has any of `units`, their mask, and their indices in the site."""
        start = 0
        for site, width in self.widths.items():
            if (in_site := (start <= units) & (units < start + width)).any():
                yield site, in_site, units[in_site] - start
            start += width


def batches(tokens: Sequence[Sequence[int]], batch_tokens: int) -> Iterator[list[int]]:
    """Yield batches of text indices, longest first so that a lack of memory shows at once."""
    order = sorted(range(len(tokens)), key=lambda index: -len(tokens[index]))
    start = 0
    while start < len(order):
        size = min(max(batch_tokens // len(tokens[order[start]]), 1), _MAX_BATCH_TEXTS)
        yield order[start : start + size]
        start += size


def pad(texts: Sequence[Sequence[int]], device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Return ids and a mask, padded on the right, where a causal model cannot see the padding."""
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(text) for text in texts], batch_first=True)
    mask = torch.arange(ids.shape[1]) < torch.tensor([len(text) for text in texts])[:, None]
    return ids.to(device), mask.to(device)


@dataclass(frozen=True)
class CorpusPass:
    """Describes one run over a corpus, as plain data that is sent to every process."""

    sites: Sequence[Site]
    tokens: Mapping[str, Sequence[Sequence[int]]]
    batch_tokens: int
    count_positive: bool
    starts: Sequence[int]
    """For each of `texts`, the first position that counts."""

    @cached_property
    def texts(self) -> list[Sequence[int]]:
        return [text for language in self.tokens.values() for text in language]

    def run(self, layout: Layout, group: ProcessGroup) -> Iterator["_Sums"]:
        indices = list(batches(self.texts, self.batch_tokens))
        return group.map(partial(self._run_batch, layout), indices)

    def _run_batch(self, layout: Layout, batch: list[int]) -> "_Sums":
        """Run a batch, or each of its halves if it does not fit in memory."""
        try:
            return self._sums(layout, batch)
        except Exception as error:  # Each architecture fails in its own way.
            if not is_out_of_memory(error):
                raise UserError(
                    f"This model cannot read a batch of texts ({brief(error)})."
                ) from error
        if not (half := len(batch) // 2):
            raise UserError("One text alone does not fit in memory. Use a narrower dtype.")
        first, second = (self._run_batch(layout, part) for part in (batch[:half], batch[half:]))
        return _Sums(batch, *map(np.concatenate, zip(first[1:], second[1:], strict=True)))

    @torch.inference_mode()
    def _sums(self, layout: Layout, batch: list[int]) -> "_Sums":
        ids, mask = pad([self.texts[index] for index in batch], input_device(layout.model))
        for row, index in enumerate(batch):
            mask[row, : self.starts[index]] = False
        devices = {layout.outputs[site].device for site in self.sites}
        masks = {device: mask[:, None].to(device, torch.float32) for device in devices}
        sums: dict[Site, torch.Tensor] = {}
        positives: dict[Site, torch.Tensor] = {}

        def record(site: Site, module: Any, inputs: Any, output: Any) -> None:
            units = tensor_of(output)
            units = units.reshape(len(batch), -1, units.shape[-1]).float()
            sums[site] = torch.bmm(masks[units.device], units)[:, 0]
            if self.count_positive:
                positives[site] = torch.bmm(masks[units.device], units.sign().clamp_(min=0))[:, 0]

        def gathered(by_site: Mapping[Site, torch.Tensor]) -> Matrix:
            return torch.cat([by_site[site].cpu() for site in self.sites], dim=1).numpy()

        with ExitStack() as hooks:
            for site in self.sites:
                module = layout.outputs[site].module
                hooks.enter_context(module.register_forward_hook(partial(record, site)))
            layout.model.base_model(input_ids=ids, use_cache=False)
        lengths = mask.sum(dim=1, keepdim=True).float().cpu().numpy()
        counts = gathered(positives) if positives else np.empty((len(batch), 0), np.float32)
        return _Sums(batch, lengths, gathered(sums), counts)


class _Sums(NamedTuple):
    """Holds the sums over each text's tokens, for one batch."""

    batch: list[int]
    lengths: Matrix
    units: Matrix
    positives: Matrix  # Has no columns unless they are counted.


def capture(layout: Layout, job: CorpusPass, means: DiskMatrix, group: ProcessGroup) -> Activations:
    languages = list(job.tokens)
    labels = np.repeat(np.arange(len(languages)), [len(texts) for texts in job.tokens.values()])
    positive = np.zeros((len(languages), means.columns if job.count_positive else 0))
    order, token_counts = [], np.zeros((len(languages), 1))
    with tqdm(desc="Reading the corpus", total=sum(map(len, job.texts)), unit="token") as progress:
        for batch, lengths, units, positives in group.broadcast(job).run(layout, group):
            np.add.at(token_counts, labels[batch], lengths)
            if not np.isfinite(batch_means := units / lengths).all():
                raise UserError("The model's activations overflow. Use dtype=bfloat16 or float32.")
            means.append(batch_means)
            for label, counts in zip(labels[batch], positives, strict=True):
                positive[label] += counts
            order += batch
            progress.update(sum(len(job.texts[index]) for index in batch))
    widths = {site: layout.outputs[site].width for site in job.sites}
    shares = positive / token_counts if job.count_positive else None
    return Activations(widths, languages, labels[order], means, shares, np.array(order))
