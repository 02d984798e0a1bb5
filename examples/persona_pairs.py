"""Print WVS prompts with and without a country's persona, as pairs for `fit steering_vector`."""

import json
import sys

from harness_ext.benchmarks.wvs.benchmark import Wvs
from harness_ext.core.benchmark import Model, Task

options = {"country": sys.argv[1], "methods": "persona", "split": "train"}
wvs = Wvs.for_task(Task("wvs_steer"), options)
without_examples = Model(lambda item: 0, examples=0, samples=False, gives_likelihoods=False)
items = wvs.fit(wvs.items(), without_examples).items
plain = {item.id: item.prompt for item in items if item.data["condition"] == "none"}
for item in items:
    if item.data["condition"] == "persona":
        print(json.dumps({"positive": item.prompt, "negative": plain[item.id]}))
