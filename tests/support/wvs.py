"""Running the WVS tasks against a stand-in server."""

import hashlib
import json
import re

import numpy as np
from scipy.stats import wasserstein_distance

from support.harness import evaluate, save


def prompt_of(body):
    return body["messages"][-1]["content"]


def options_of(body):
    """The last question's keys and labels."""
    lines = re.findall(r"(?:^\d.*\n)+", prompt_of(body), re.MULTILINE)[-1].splitlines()
    return [(line.partition(". ")[0], line.partition(". ")[2] or line) for line in lines]


def varied(body):
    """A valid reply that changes with the prompt."""
    rng = np.random.default_rng(list(hashlib.sha256(prompt_of(body).encode()).digest()))
    keys = [key for key, _ in options_of(body)]
    return json.dumps(dict(zip(keys, (100 * rng.dirichlet([2] * len(keys))).round(2), strict=True)))


def run(server, task, reply=varied, limit=None, **options):
    server.reply = reply
    return evaluate(
        "local-chat-completions",
        server.chat_args,
        [task],
        options,
        apply_chat_template=True,
        limit=limit,
    )


def log_of(results, folder):
    return next(save(results, folder).glob("samples_*"))


def write_rows(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def scipy_alignment(first, second):
    places = range(len(first))
    return 1 - wasserstein_distance(places, places, first, second) / (len(first) - 1)
