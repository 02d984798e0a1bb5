"""Cultural benchmarks and model modifiers for lm-evaluation-harness.

Every interpreter start imports this file, so each name loads only when it is first used.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from harness_ext.backends.hf.constraints import token_bytes as token_bytes
    from harness_ext.backends.hf.modify import modify as modify
    from harness_ext.core.benchmark import Analysis as Analysis
    from harness_ext.core.benchmark import Benchmark as Benchmark
    from harness_ext.core.benchmark import Flag as Flag
    from harness_ext.core.benchmark import Scored as Scored
    from harness_ext.core.benchmark import Task as Task
    from harness_ext.core.options import Names as Names
    from harness_ext.core.page import Board as Board
    from harness_ext.core.page import Case as Case
    from harness_ext.core.page import Page as Page
    from harness_ext.core.page import Term as Term
    from harness_ext.core.reply import Item as Item
    from harness_ext.core.reply import Reply as Reply
    from harness_ext.core.report import Metric as Metric
    from harness_ext.core.statistics import Mean as Mean
    from harness_ext.core.statistics import Resampled as Resampled
    from harness_ext.errors import UserError as UserError
    from harness_ext.harness.model import ExtLM as ExtLM
    from harness_ext.hookspecs import hookimpl as hookimpl
    from harness_ext.io.files import read_text as read_text
    from harness_ext.io.tables import read_table as read_table
    from harness_ext.modifiers.artefacts import Artefact as Artefact
    from harness_ext.modifiers.contract import Context as Context
    from harness_ext.modifiers.contract import FittedModifier as FittedModifier
    from harness_ext.modifiers.contract import Fitter as Fitter
    from harness_ext.modifiers.contract import LanguageModifier as LanguageModifier
    from harness_ext.modifiers.contract import Modifier as Modifier
    from harness_ext.modifiers.edits import AblateDirection as AblateDirection
    from harness_ext.modifiers.edits import AddUnits as AddUnits
    from harness_ext.modifiers.edits import BiasLogits as BiasLogits
    from harness_ext.modifiers.edits import ClampDirection as ClampDirection
    from harness_ext.modifiers.edits import ConstrainJson as ConstrainJson
    from harness_ext.modifiers.edits import ConstrainRegex as ConstrainRegex
    from harness_ext.modifiers.edits import Edit as Edit
    from harness_ext.modifiers.edits import EditModule as EditModule
    from harness_ext.modifiers.edits import LowRankEdit as LowRankEdit
    from harness_ext.modifiers.edits import MaskLogits as MaskLogits
    from harness_ext.modifiers.edits import Positions as Positions
    from harness_ext.modifiers.edits import ProcessLogits as ProcessLogits
    from harness_ext.modifiers.edits import Request as Request
    from harness_ext.modifiers.edits import RewriteRequest as RewriteRequest
    from harness_ext.modifiers.edits import ScaleUnits as ScaleUnits
    from harness_ext.modifiers.edits import SetUnits as SetUnits
    from harness_ext.modifiers.registry import load_modifier as load_modifier
    from harness_ext.modifiers.sites import Site as Site
    from harness_ext.text.degenerate import degeneracy as degeneracy
    from harness_ext.text.detection import load_detector as load_detector
    from harness_ext.text.languages import language_code as language_code
    from harness_ext.text.languages import language_name as language_name
    from harness_ext.text.languages import scripts_of as scripts_of
    from harness_ext.text.pairs import find_pairs as find_pairs
    from harness_ext.text.scripts import other_han_form as other_han_form
    from harness_ext.workflows.fit.capture import Activations as Activations
    from harness_ext.workflows.fit.corpus import Corpus as Corpus
    from harness_ext.workflows.fit.corpus import load_corpus as load_corpus
    from harness_ext.workflows.fit.run import FitRun as FitRun
    from harness_ext.workflows.fit.run import fit as fit
    from harness_ext.workflows.rating import score_cci as score_cci

_EXPORTS = {
    "core.benchmark": "Analysis Benchmark Flag Scored Task",
    "core.page": "Board Case Page Term",
    "core.reply": "Item Reply",
    "core.report": "Metric",
    "core.statistics": "Mean Resampled",
    "io.tables": "read_table",
    "text.pairs": "find_pairs",
    "backends.hf.constraints": "token_bytes",
    "backends.hf.modify": "modify",
    "errors": "UserError",
    "io.files": "read_text",
    "harness.model": "ExtLM",
    "workflows.rating": "score_cci",
    "hookspecs": "hookimpl",
    "modifiers.artefacts": "Artefact",
    "workflows.fit.capture": "Activations",
    "modifiers.contract": "Context FittedModifier Fitter LanguageModifier Modifier",
    "workflows.fit.corpus": "Corpus load_corpus",
    "modifiers.edits": "AblateDirection AddUnits BiasLogits ClampDirection ConstrainJson "
    "ConstrainRegex Edit EditModule LowRankEdit MaskLogits Positions ProcessLogits Request "
    "RewriteRequest ScaleUnits SetUnits",
    "workflows.fit.run": "FitRun fit",
    "modifiers.registry": "load_modifier",
    "modifiers.sites": "Site",
    "core.options": "Names",
    "text.degenerate": "degeneracy",
    "text.detection": "load_detector",
    "text.languages": "language_code language_name scripts_of",
    "text.scripts": "other_han_form",
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names.split()}
if not TYPE_CHECKING:
    __all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_MODULE_OF)
