"""Two processes under `accelerate launch` give what one gives."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
from support.harness import evaluate, report_of

from harness_ext import Artefact
from harness_ext.cli import main


def launch(*arguments):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    # --multi_gpu starts the processes; with no GPU, the variable makes them a group on the CPU.
    launcher = [Path(sys.executable).with_name("accelerate"), "launch", "--multi_gpu"]
    launcher += [
        "--num_processes",
        2,
        "--main_process_ip",
        "127.0.0.1",
        "--main_process_port",
        port,
    ]
    settings = {"ACCELERATE_USE_CPU": "true", "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run(
        [*map(str, [*launcher, *arguments])], env=os.environ | settings, check=True, timeout=240
    )


def test_fit(tiny_path, corpus_path, tmp_path):
    arguments = [
        "fit",
        "lape_neuron",
        "--model_args",
        f"pretrained={tiny_path}",
        "--corpus",
        str(corpus_path),
    ]
    arguments += ["--batch_tokens", "200", "--option", "share=0.3", "-o"]
    assert main([*arguments, str(tmp_path / "one")]) == 0
    launch("-m", "harness_ext", *arguments, tmp_path / "two")
    one, two = (Artefact.load(tmp_path / name, "lape_neuron") for name in ("one", "two"))
    assert one.arrays.keys() == two.arrays.keys()
    for name, array in one.arrays.items():
        np.testing.assert_allclose(two.arrays[name], array, atol=1e-5)


def test_evaluation(tiny_path, neurons_path, tmp_path):
    arguments = {
        "pretrained": tiny_path,
        "modifiers": "ap_neuron+answer_format",
        "ap_neuron.file": str(neurons_path),
        "ap_neuron.language": "ja",
    }
    # Three docs, so that one process has to pad.
    tasks, options = ["wvs_robust", "lang_confusion_ja"], {"country": "JPN"}
    (tmp_path / "run.py").write_text(
        f"import json, sys; sys.path.append({str(Path(__file__).parent)!r})\n"
        "from support.harness import evaluate\n"
        "import torch.distributed\n"
        f"if results := evaluate('ext', {arguments}, {tasks}, {options}, limit=3):\n"
        "    assert torch.distributed.get_world_size() == 2\n"
        f"    json.dump(results['configs'], open({str(tmp_path / 'two.json')!r}, 'w'))"
    )
    launch(tmp_path / "run.py")
    one = evaluate("ext", arguments, tasks, options, limit=3)
    two = {
        "configs": json.loads(
            (tmp_path / "two.json").read_text(), parse_float=lambda x: round(float(x), 4)
        )
    }
    for task in tasks:
        expected = json.loads(
            json.dumps(report_of(one, task)), parse_float=lambda x: round(float(x), 4)
        )
        assert report_of(two, task) == expected
