"""Running a fitter on a model and a corpus."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from harness_ext.backends.hf.edits import applying
from harness_ext.backends.hf.layout import Layout, adapter_reads_prompt, find_layout, input_device
from harness_ext.backends.markers import Markers
from harness_ext.core.statistics import Estimate
from harness_ext.errors import UserError
from harness_ext.io.files import check_output
from harness_ext.io.logger import logger
from harness_ext.modifiers.artefacts import Artefact, Record
from harness_ext.modifiers.contract import Fitter
from harness_ext.modifiers.edits import Edit
from harness_ext.modifiers.registry import Registry
from harness_ext.modifiers.sites import ModelInfo, Site
from harness_ext.workflows.drift import Drift
from harness_ext.workflows.fit.capture import Activations, CorpusPass, capture, pad
from harness_ext.workflows.fit.corpus import Corpus
from harness_ext.workflows.fit.coverage import partial_coverage
from harness_ext.workflows.fit.disk_matrix import DiskMatrix
from harness_ext.workflows.fit.encoding import Encoded, chat_text, encode
from harness_ext.workflows.fit.processes import ProcessGroup

MAX_TEXT_TOKENS = 1024


@dataclass(frozen=True)
class FitRun:
    """Gives a fitter the corpus, the model and the means to run it."""

    corpus: Corpus
    _layout: Layout
    _scratch: Path
    _batch_tokens: int
    _group: ProcessGroup = field(default_factory=ProcessGroup)
    _sites_read: set[Site] = field(default_factory=set)
    _cuts: dict[str, int] = field(default_factory=dict)

    @property
    def model(self) -> ModelInfo:
        return self._layout.info

    @property
    def module(self) -> Any:
        """Return the torch model, for what `activations` does not record."""
        return self._layout.model

    @property
    def _context_length(self) -> int | None:
        return getattr(self.module.config.get_text_config(), "max_position_embeddings", None)

    @cached_property
    def tokens(self) -> dict[str, list[list[int]]]:
        """Return the corpus's raw texts as token ids, by label, each cut to `MAX_TEXT_TOKENS`."""
        limit = min(self._context_length or MAX_TEXT_TOKENS, MAX_TEXT_TOKENS)
        tokens, cut = {}, 0
        for label, texts in self.corpus.texts.items():
            encoded = self.model.tokenizer(list(texts), verbose=False).input_ids
            if not all(encoded):
                raise UserError(f"A text in {label} has no tokens for this model. Remove it.")
            tokens[label] = [text[:limit] for text in encoded]
            cut += sum(len(text) > limit for text in encoded)
        if cut:
            logger.warning("%d texts were cut to their first %d tokens.", cut, limit)
        self._cuts.update(max_tokens=limit, cut=cut)
        return tokens

    def encode(self, chat: bool | None = None) -> Encoded:
        """Return the corpus's whole texts as token ids, each after its prompt if it has one.

        With `chat`, a text is the assistant's reply to its prompt or, with no prompt, the user's
        message. By default that holds if there are prompts and the model has a chat template.
        """
        return encode(self.corpus, self.model.tokenizer, chat, self._context_length)

    @contextmanager
    def activations(
        self,
        sites: Sequence[Site],
        tokens: Mapping[str, Sequence[Sequence[int]]] | None = None,
        *,
        count_positive: bool = False,
        skip_first: bool = False,
        starts: Mapping[str, Sequence[int]] | None = None,
        last_token: bool = False,
    ) -> Iterator[Activations]:
        """Run the corpus, or `tokens`, once and record `sites` until the block ends.

        A text's mean is over all its tokens, less the first with `skip_first` and those before its
        place in `starts`. Its last token always counts, and with `last_token` no other does.
        """
        tokens = tokens or self.tokens
        if not sites:
            raise UserError(
                f"{self.model.name} has no site of the kind that this fit reads. An MLP has none "
                "if it is absent, routed or without an activation module. Try another plugin, "
                "such as ap_neuron."
            )
        self._sites_read.update(sites)
        texts, units = sum(map(len, tokens.values())), sum(map(self.model.width, sites))
        firsts = [
            len(text) - 1 if last_token else min(max(start, int(skip_first)), len(text) - 1)
            for label, own in tokens.items()
            for text, start in zip(own, starts[label] if starts else [0] * len(own), strict=True)
        ]
        with closing(DiskMatrix(texts, units, self._scratch)) as means:
            job = CorpusPass(sites, tokens, self._batch_tokens, count_positive, firsts)
            yield capture(self._layout, job, means, self._group)

    def generate(self, prompts: Sequence[str], edits: Sequence[Edit], new_tokens: int) -> list[str]:
        """Return greedy replies under `edits`, through the model's chat template if it has one."""
        replies = self._replies(self._prompt_tokens(prompts), edits, new_tokens)
        return list(map(Markers(self.model.tokenizer).decode, replies))

    def drift_meter(
        self, prompts: Sequence[str], new_tokens: int = 32
    ) -> Callable[[Sequence[Edit]], Estimate]:
        """Return a function that gives the drift of edits, along the unmodified model's replies.

        The replies and their distributions are computed once.
        """
        texts, ends = self._prompt_tokens(prompts), self.module.generation_config.eos_token_id
        ends = ends if isinstance(ends, list) else [ends]
        replies = [
            reply[: next((n + 1 for n, token in enumerate(reply) if token in ends), None)]
            for reply in self._replies(texts, [], new_tokens)
        ]
        drift = Drift(self.module, partial(applying, self._layout), texts, replies)
        return lambda edits: drift.of([edits] * len(texts))

    def _prompt_tokens(self, prompts: Sequence[str]) -> list[list[int]]:
        tokenizer = self.model.tokenizer
        if not tokenizer.chat_template:
            return list(tokenizer(list(prompts)).input_ids)
        chats = [chat_text(tokenizer, prompt) for prompt in prompts]
        return list(tokenizer(chats, add_special_tokens=False).input_ids)

    def _replies(
        self, texts: Sequence[Sequence[int]], edits: Sequence[Edit], new_tokens: int
    ) -> list[list[int]]:
        """Return greedy replies as token ids, padded after their end."""
        device = input_device(self.module)
        ids, mask = (t.flip(1) for t in pad([text[::-1] for text in texts], device))
        with applying(self._layout, edits):
            output = self.module.generate(
                input_ids=ids,
                attention_mask=mask.long(),
                max_new_tokens=new_tokens,
                do_sample=False,
                pad_token_id=self.model.tokenizer.eos_token_id,
            )
        return list(output[:, ids.shape[1] :].tolist())


def fit(
    plugin: str | Fitter,
    model: Any,
    tokenizer: Any,
    corpus: Corpus,
    output: str | Path,
    *,
    batch_tokens: int | None = None,
    distributed: bool = False,
    **options: Any,
) -> Artefact:
    """Fit a plugin, named with its `options` or given as a `Fitter`, and save the artefact.

    With `distributed`, every process of a `torch.distributed` group calls this, and they share
    the passes over the corpus.
    """
    fitter = Registry().fitter(plugin, options) if isinstance(plugin, str) else plugin
    if fitter.corpus_kind == "pairs":
        corpus.check_pairs()
    check_output(path := Path(output).expanduser())
    if model.config.is_encoder_decoder:
        raise UserError("A fit reads raw text, which needs a decoder-only model.")
    if adapter_reads_prompt(model):
        raise UserError(
            "A fit reads raw text, which would bypass this kind of adapter. Fit on the model "
            "without `peft`; the artefact then applies with it too."
        )
    layout = find_layout(model.eval(), tokenizer)
    if (group := ProcessGroup(distributed)).rank:
        return _run_worker(layout, group)
    batch_tokens = batch_tokens or (1024 if model.device.type == "cpu" else 8192)
    try:
        run = FitRun(corpus, layout, path.parent, batch_tokens, group)
        arrays = fitter.fit(run)
        if coverage := partial_coverage(layout, run._sites_read):
            logger.warning(coverage)
        record = Record(
            plugin=fitter.name,
            model=layout.info.name,
            widths={site.name: width for site, width in layout.info.widths.items()},
            weight_sample=layout.info.weight_sample,
            corpus=corpus.describe() | run._cuts,
            languages=tuple(corpus.texts),
            settings=fitter.model_dump(mode="json") | {"dtype": str(model.dtype)},
            coverage=coverage,
        )
        artefact = Artefact(path, record, arrays)
        artefact.save()
    except OSError as error:
        raise UserError(f"The fit for {path} failed: {error}. Check the disk.") from None
    group.broadcast(artefact)
    return artefact


def _run_worker(layout: Layout, group: ProcessGroup) -> Artefact:
    while not isinstance(message := group.broadcast(), Artefact):
        list(message.run(layout, group))
    return message
