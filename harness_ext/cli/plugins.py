"""`harness-ext plugins`."""

import argparse
import json
from typing import Any

from harness_ext.cli.arguments import add_json, add_plugin_files, print_options


def configure(parser: argparse.ArgumentParser) -> None:
    add_plugin_files(parser)
    add_json(parser)
    parser.set_defaults(run=_list)


def _list(arguments: argparse.Namespace) -> None:
    from harness_ext.backends.support import backends_of
    from harness_ext.modifiers.registry import Registry

    registry = Registry(arguments.plugins)
    plugins: dict[str, dict[str, Any]] = {
        name: {
            "description": (modifier.__doc__ or "").strip().split("\n")[0],
            "backends": backends_of(modifier.edit_types),
            "options": modifier.describe_options(),
            "fit": registry.fitters[name].describe_options() if name in registry.fitters else None,
        }
        for name, modifier in sorted(registry.modifiers.items())
    }
    if arguments.json:
        print(json.dumps(plugins, default=str))
        return
    for name, plugin in plugins.items():
        print(f"{name}: {plugin['description']}\n  backends: {', '.join(plugin['backends'])}")
        print_options(f"{name}.", plugin["options"])
        print_options(f"fit {name} --option ", plugin["fit"] or {})
        print()
    print("openai is any OpenAI-style API, and other is every remaining lm-eval model.")
