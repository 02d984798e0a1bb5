"""The fast path for likelihoods: requests form a prefix tree, and each of its tokens runs once.

The tree is walked depth first, so the only keys to keep between steps are those of one path.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from harness_ext.backends.hf.attention import Step, attention_mask, packed_attention
from harness_ext.backends.hf.passes import Span, feeding
from harness_ext.backends.hf.prefixes import Tokens, common_length

_LOGITS_AT_ONCE = 128


@dataclass(frozen=True)
class Continuation:
    """A reply whose tokens are to be predicted, after a prompt of at least one token."""

    prompt: Tokens
    reply: Tokens

    def fed(self, marks_reply: bool) -> Tokens:
        """Give the tokens that the model reads. Those that predict the reply may be negated."""
        replying = np.concatenate([self.prompt[-1:], self.reply[:-1]])
        return np.concatenate([self.prompt[:-1], ~replying if marks_reply else replying])


class PrefixTree:
    """Numbers the tokens of some continuations depth first, those of a common start once.

    With `has_scopes`, a token of a prompt is not the same as one of a reply.
    """

    def __init__(self, rows: Sequence[Continuation], has_scopes: bool) -> None:
        order = sorted(range(len(rows)), key=lambda n: rows[n].fed(has_scopes).tobytes())
        self.branches: list[tuple[Continuation, int]] = []
        """Each row that adds tokens, and how many it has in common with those before."""
        self.predicting: list[NDArray[Any]] = [np.empty(0)] * len(rows)
        """For each row, the nodes whose logits predict its reply."""
        tokens, positions, closed = [], [], []
        path, previous, count = np.empty(0, np.int64), np.empty(0, np.int32), 0
        for index in order:
            fed = rows[index].fed(has_scopes)
            start = common_length(previous, fed)
            closed.append((path[start:].copy(), count))
            path = np.concatenate(
                [path[:start], np.arange(count, count := count + len(fed) - start)]
            )
            if start < len(fed):
                self.branches.append((rows[index], start))
                tokens.append(np.maximum(fed, ~fed)[start:])
                positions.append(np.arange(start, len(fed), dtype=np.int32))
            self.predicting[index], previous = path[-len(rows[index].reply) :].copy(), fed
        self.tokens, self.positions = np.concatenate(tokens), np.concatenate(positions)
        self.branch_starts = np.cumsum([0, *map(len, tokens)])
        self.ends = np.full(count, count)
        """For each node, the first that does not descend from it."""
        for nodes, end in closed:
            self.ends[nodes] = end

    def spans(self, first: int, end: int) -> list[Span]:
        """Say where in their rows the nodes from `first` to `end` are."""
        spans, branch = [], int(self.branch_starts.searchsorted(first, "right")) - 1
        while first < end:
            row, stop = self.branches[branch][0], min(int(self.branch_starts[branch + 1]), end)
            spans.append(Span(row.prompt, row.reply, int(self.positions[first]), stop - first))
            first, branch = stop, branch + 1
        return spans

    def logits(
        self, model: Any, nodes: NDArray[Any], step_tokens: int
    ) -> Iterator[tuple[NDArray[Any], Tensor]]:
        """Yield the sorted `nodes`, some at a time, with their logits."""
        path, cache = np.empty(0, np.int64), list[list[Tensor]]()
        with packed_attention(model):
            for first in range(0, len(self.tokens), step_tokens):
                end = min(first + step_tokens, len(self.tokens))
                wanted = nodes[slice(*nodes.searchsorted([first, end]))]
                seen = np.concatenate([path, np.arange(first, end)])
                step = _TreeStep(self, seen, end - first, cache)
                kept = wanted - first if len(wanted) else [0]
                with feeding(self.spans(first, end)):
                    logits = step.run(
                        model, self.tokens[first:end], self.positions[first:end], kept
                    )
                path = seen[self.ends[seen] > end]
                yield wanted, logits[: len(wanted)]


class _TreeStep(Step):
    """The last `count` of the nodes `seen` attend to their ancestors. `cache` has the others."""

    def __init__(
        self, tree: PrefixTree, seen: NDArray[Any], count: int, cache: list[list[Tensor]]
    ) -> None:
        super().__init__()
        self._count, self._cache = count, cache
        self._nodes = torch.from_numpy(np.stack([seen, tree.ends[seen], tree.positions[seen]]))
        self._path = torch.from_numpy(np.flatnonzero(tree.ends[seen] > seen[-1] + 1))
        self._masks: dict[object, tuple[Tensor, Tensor]] = {}

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        mask, path = self._mask(query, self.windows[layer])
        seen = [key, value]
        if layer < len(self._cache):
            seen = [torch.cat(pair, 1) for pair in zip(self._cache[layer], seen, strict=True)]
        self._cache[layer : layer + 1] = [[tensor.index_select(1, path) for tensor in seen]]
        # Each key head is a batch of its own, which the query heads that share it all read.
        queries = query.unflatten(0, (len(key), -1))
        keys, values = (tensor[:, None].expand(-1, queries.shape[1], -1, -1) for tensor in seen)
        output = scaled_dot_product_attention(queries, keys, values, mask, scale=scale)
        return output.permute(2, 0, 1, 3).flatten(1, 2)

    def _mask(self, like: Tensor, window: int | None) -> tuple[Tensor, Tensor]:
        if (name := (like.device, like.dtype, window)) not in self._masks:
            nodes, ends, positions = self._nodes.to(like.device)
            new = nodes[-self._count :, None]
            descends = (nodes <= new) & (new < ends)
            mask = attention_mask(
                positions[-self._count :], positions, window, like.dtype, descends
            )
            self._masks[name] = mask[None, None], self._path.to(like.device)
        return self._masks[name]


def reply_logits(
    model: Any, rows: Sequence[Continuation], has_scopes: bool, step_tokens: int
) -> list[Tensor]:
    """Give for each row the logits that predict its reply's tokens."""
    tree = PrefixTree(rows, has_scopes)
    nodes = np.unique(np.concatenate(tree.predicting))
    logits = torch.cat([part for _, part in tree.logits(model, nodes, step_tokens)])
    return [logits[nodes.searchsorted(own).tolist()] for own in tree.predicting]


def likelihoods(
    model: Any, rows: Sequence[Continuation], has_scopes: bool, step_tokens: int
) -> Generator[tuple[int, tuple[float, bool]], None, None]:
    """Yield each row's index, its reply's log-probability and whether that is the greedy one."""
    tree, lengths = PrefixTree(rows, has_scopes), np.array([len(row.reply) for row in rows])
    order = (nodes := np.concatenate(tree.predicting)).argsort(kind="stable")
    nodes, owners = nodes[order], np.repeat(np.arange(len(rows)), lengths)[order]
    targets = np.concatenate([row.reply for row in rows]).astype(np.int64)[order]
    totals, misses = np.zeros(len(rows)), np.zeros(len(rows))
    for done, logits in tree.logits(model, np.unique(nodes), step_tokens):
        if not len(done):
            continue
        own = slice(*nodes.searchsorted([done[0], done[-1] + 1]))
        place, target = torch.from_numpy(
            np.stack([done.searchsorted(nodes[own]), targets[own]])
        ).to(logits.device)
        norms = torch.cat([part.float().logsumexp(-1) for part in logits.split(_LOGITS_AT_ONCE)])
        np.add.at(totals, owners[own], (logits[place, target] - norms[place]).tolist())
        np.add.at(misses, owners[own], (logits.argmax(-1)[place] != target).tolist())
        np.subtract.at(lengths, owners[own], 1)
        for index in np.unique(owners[own]).tolist():
            if not lengths[index]:
                yield index, (float(totals[index]), not misses[index])
