"""Finding plugins, and building modifiers from a user's arguments."""

import importlib.util
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import pluggy

from harness_ext import hookspecs
from harness_ext.errors import UserError, suggest
from harness_ext.io.digest import digest
from harness_ext.io.logger import logger
from harness_ext.modifiers.contract import Fitter, Modifier

PluginClass = TypeVar("PluginClass", Modifier, Fitter)


class Registry:
    """The modifiers and fitters of every installed plugin, and of the plugin files given."""

    def __init__(self, files: Iterable[str | Path] = ()) -> None:
        self.modifiers: dict[str, type[Modifier]] = {}
        self.fitters: dict[str, type[Fitter]] = {}
        for entry in entry_points(group=hookspecs.PROJECT):
            try:
                self._add(entry.load(), replaces=False)
            except _NameClash:
                raise
            except Exception as error:  # One broken package must not stop runs that do not use it.
                logger.warning("The plugin %s does not load: %r", entry.value, error)
        for file in files:
            try:
                # A file replaces the installed copy of the plugin that is being worked on.
                self._add(_import_file(Path(file).expanduser()), replaces=True)
            except (UserError, pluggy.PluginValidationError) as error:
                raise UserError(f"{file}: {error}") from None

    def modifier(self, name: str, options: Mapping[str, Any], alias: str | None = None) -> Modifier:
        if name not in self.modifiers:
            hint = "Join modifiers with +." if "," in name else suggest(name, self.modifiers)
            raise UserError(f"There is no modifier {name!r}. {hint}")
        modifier = self.modifiers[name].parse(alias or name, options)
        modifier._alias = alias
        return modifier

    def fitter(self, name: str, options: Mapping[str, Any]) -> Fitter:
        if name not in self.fitters:
            raise UserError(f"There is nothing to fit for {name!r}. {suggest(name, self.fitters)}")
        return self.fitters[name].parse(name, options)

    def stack(self, names: Sequence[str], options: Mapping[str, Any]) -> list[Modifier]:
        """Build the named modifiers in order, with their options given as `NAME.option`.

        One that is named as `NAME:ALIAS` takes `ALIAS.option`, so it can be there twice.
        """
        entries = [split_alias(name) for name in names]
        by_owner: dict[str, dict[str, Any]] = {}
        for name, alias in entries:
            if alias is not None and (not re.fullmatch(r"\w+", alias) or alias in self.modifiers):
                raise UserError(
                    f"{alias!r} cannot be an alias of {name}. Use letters, digits and "
                    "underscores, and no modifier's name."
                )
            if (owner := alias or name) in by_owner:
                raise UserError(
                    f"modifiers={'+'.join(names)} names {owner} twice. Give each an alias of its "
                    f"own, as in {name}:a+{name}:b, and set a.option and b.option."
                )
            by_owner[owner] = {}
        for key, value in options.items():
            owner, _, option = key.partition(".")
            if owner not in by_owner:
                if aliases := [f"{alias}.{option}" for name, alias in entries if name == owner]:
                    raise UserError(f"{owner} has an alias here. Set {' or '.join(aliases)}.")
                raise UserError(f"{key} is set, but {owner} is not in modifiers=. Add it there.")
            by_owner[owner][option] = value
        return [self.modifier(name, by_owner[alias or name], alias) for name, alias in entries]

    def _add(self, plugin: object, replaces: bool) -> None:
        hooks = hookspecs.hooks_of(plugin)
        modifiers = [c for found in hooks.harness_ext_modifiers() for c in found]
        fitters = [c for found in hooks.harness_ext_fitters() for c in found]
        if (
            not modifiers
            and not fitters
            and (replaces or not hasattr(plugin, "harness_ext_benchmarks"))
        ):
            raise UserError("It offers no modifier. Add a harness_ext_modifiers marked @hookimpl.")
        _enter(self.modifiers, modifiers, Modifier, replaces)  # type: ignore[type-abstract]
        _enter(self.fitters, fitters, Fitter, replaces)  # type: ignore[type-abstract]


class _NameClash(UserError):
    pass


def split_alias(entry: str) -> tuple[str, str | None]:
    """Return the name and any alias of an entry of `modifiers=`: `NAME` or `NAME:ALIAS`."""
    name, colon, alias = entry.partition(":")
    return name.strip(), alias.strip() if colon else None


def load_modifier(name: str, /, **options: Any) -> Modifier:
    """Build an installed modifier, with its options checked."""
    return Registry().modifier(name, options)


def _enter(
    table: dict[str, type[PluginClass]], classes: list[Any], base: type[PluginClass], replaces: bool
) -> None:
    for cls in classes:
        if not (isinstance(cls, type) and issubclass(cls, base)) or cls.__abstractmethods__:
            raise UserError(f"{cls!r} is not a complete subclass of {base.__name__}.")
        if not re.fullmatch(r"\w+", getattr(cls, "name", "")):
            raise UserError(f"Give {cls.__name__} a `name` of letters, digits and underscores.")
        if issubclass(cls, Modifier) and not getattr(cls, "edit_types", None):
            raise UserError(f"List the kinds of edit that {cls.name} makes in `edit_types`.")
        if table.get(cls.name, cls) is not cls and not replaces:
            modules = f"{table[cls.name].__module__} and {cls.__module__}"
            raise _NameClash(f"{modules} both offer {cls.name}. Uninstall or rename one.")
        table[cls.name] = cls


def _import_file(path: Path) -> ModuleType:
    name = f"harness_ext_plugin_{digest(path.resolve())}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None or not path.is_file():
        raise UserError("There is no such Python file. Check the path.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
