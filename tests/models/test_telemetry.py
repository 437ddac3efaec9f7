"""Nothing reports home."""

import json
import os
import subprocess
import sys

import pytest
from files import write
from huggingface_hub.constants import HF_HUB_CACHE

from ragsql.settings import DEFAULT_EMBEDDER

_INGEST = """
import json, sys, ragsql
url, folder, embedder = sys.argv[1:]
with ragsql.connect(url) as rag:
    assert rag.ingest(folder, embedder=embedder).added == 1
from huggingface_hub.constants import HF_HUB_DISABLE_TELEMETRY
print(json.dumps(["onnxruntime" in sys.modules, HF_HUB_DISABLE_TELEMETRY]))
"""


@pytest.mark.parametrize("embedder", [DEFAULT_EMBEDDER, "ollama:m-8"])
def test_an_ingest_leaves_no_telemetry(url, folder, tmp_path, embedding_server, template, embedder):
    (home := tmp_path / "fresh").mkdir()
    # Built from nothing: this process has the switches set, and `CI` may stand in for one.
    environment = {
        "HOME": str(home),
        "HF_HUB_CACHE": HF_HUB_CACHE,
        "OLLAMA_HOST": os.environ["OLLAMA_HOST"],
        "PYTHONPATH": os.pathsep.join(sys.path),
        "https_proxy": f"http://{os.environ['OLLAMA_HOST']}",  # So that a failure sends nothing.
    }
    line = [sys.executable, "-c", _INGEST, url, write(folder, {"a.txt": "Otters."}), embedder]
    output = subprocess.run(line, env=environment, check=True, stdout=subprocess.PIPE).stdout

    assert list(home.rglob("Microsoft")) == []
    has_onnx_runtime, hub_is_quiet = json.loads(output)
    assert has_onnx_runtime == (embedder == DEFAULT_EMBEDDER)
    assert hub_is_quiet
