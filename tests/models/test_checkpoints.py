"""Models in a folder, in shapes other than the default's."""

import json
import shutil

import huggingface_hub
import ml_dtypes
import numpy as np
import onnx
import pytest
from files import write
from onnx import helper
from safetensors.numpy import load_file, save_file

from ragsql.models import embedders
from ragsql.models.embedders import bert
from ragsql.models.embedders.checkpoint import Checkpoint
from ragsql.models.embedders.prompts import known_prompts
from ragsql.models.embedders.vectors import unit
from ragsql.settings import DEFAULT_EMBEDDER

TEXT = "Otters hold hands while they sleep."
TABLE = np.random.default_rng(0).normal(size=(31_000, 3)).astype(np.float32)
FLOAT, INT64, tensor = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, helper.make_tensor_value_info


@pytest.fixture
def original():
    return embedders.load(DEFAULT_EMBEDDER)


@pytest.fixture
def copy(original, tmp_path):
    def make(**config):
        folder = shutil.copytree(original.checkpoint.folder, tmp_path / "mine")
        (folder / "config.json").write_text(json.dumps(original.checkpoint.config | config))
        return folder

    return make


def test_a_roberta_in_bfloat16_runs_here_and_in_sql(original, copy, rag, sql):
    folder = copy(model_type="xlm-roberta", pad_token_id=1)
    weights = load_file(folder / "model.safetensors")
    weights[bert._POSITIONS] = np.pad(weights[bert._POSITIONS], [(2, 0), (0, 0)], constant_values=9)
    halved = {f"roberta.{name}": w.astype(ml_dtypes.bfloat16) for name, w in weights.items()}
    save_file(halved, folder / "model.safetensors")

    rag.collections.create("default", embedder=str(folder))
    [(in_sql,)] = sql("select ragsql.embed(%s)::real[]", TEXT)
    for vector in (embedders.load(str(folder)).embed_query(TEXT), in_sql):
        assert original.embed_query(TEXT) @ vector > 0.999


@pytest.fixture
def with_graph(original, tmp_path):
    """Makes a model whose graph looks each token up in a table, and has these further parts."""

    def make(*inputs, nodes=(), outputs=(), table=TABLE, **saving):
        (folder := tmp_path / "mine" / "onnx").mkdir(parents=True)
        shutil.copy(original.checkpoint.folder / "tokenizer.json", folder.parent)
        (folder.parent / "config.json").write_text('{"model_type": "other"}')
        graph = helper.make_graph(
            [helper.make_node("Gather", ["table", "input_ids"], ["tokens"]), *nodes],
            "graph",
            [tensor("input_ids", INT64, [1, "n"]), *inputs],
            [tensor(name, FLOAT, None) for name in ("tokens", *outputs)],
            [onnx.numpy_helper.from_array(table, "table")],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        onnx.save(model, folder / "model.onnx", **saving)
        return folder.parent

    return make


def test_a_graphs_own_sentence_embedding_is_used(with_graph):
    own = onnx.numpy_helper.from_array(np.array([[3, 4]], np.float32))
    node = helper.make_node("Constant", [], ["sentence_embedding"], value=own)
    embedder = embedders.load(str(with_graph(nodes=[node], outputs=node.output)))
    assert (embedder.dimensions, *embedder.embed_query(TEXT)) == pytest.approx((2, 0.6, 0.8))


@pytest.mark.parametrize("pooling", [None, "cls_token"])
def test_a_decoder_runs_with_an_empty_cache(with_graph, pooling):
    folder = with_graph(
        tensor("past_key_values.0.key", FLOAT, ["batch", 2, "past", 4]),
        tensor("past_key_values.0.value", onnx.TensorProto.FLOAT16, ["batch", 2, "past", 4]),
        tensor("use_cache_branch", onnx.TensorProto.BOOL, [1]),
        tensor("attention_mask", onnx.TensorProto.INT32, ["batch", "all"]),
    )
    if pooling:
        write(folder, {"1_Pooling/config.json": json.dumps({f"pooling_mode_{pooling}": True})})
    embedder = embedders.load(str(folder))
    token = embedder.query_ids(TEXT)[0 if pooling else -1]
    assert embedder.embed_query(TEXT) == pytest.approx(unit(TABLE[token]))


@pytest.mark.parametrize("fault", ["input", "data", "damage", "run"])
def test_a_graph_that_cannot_run_gives_one_line(with_graph, cli, capfd, fault):
    folder = with_graph(
        *[tensor("pixel_values", FLOAT, [1])] * (fault == "input"),
        table=TABLE[:5] if fault == "run" else TABLE,
        save_as_external_data=True,
        location="weights.bin",
    )
    if fault == "data":
        (folder / "onnx/weights.bin").unlink()
    if fault == "damage":
        (folder / "onnx/model.onnx").write_text("Not a graph")
    write(folder, {"config_sentence_transformers.json": "{}"})
    [line] = cli("collections", "create", "--embedder", folder).stderr.splitlines()
    assert line.startswith("Error: could not run") and "ollama:MODEL" in line
    assert not capfd.readouterr().err


def test_a_graphs_data_is_fetched_under_any_name(with_graph, tmp_path, monkeypatch):
    source = with_graph(save_as_external_data=True, location="weights.bin")
    write(source, {"onnx/model_fp16.onnx": "Not wanted"})
    snapshot = tmp_path / "cache/models--org--name/snapshots" / (commit := "a" * 40)
    (blobs := snapshot.parents[1] / "blobs").mkdir(parents=True)
    fetched = []

    def fetch(_, name, revision, cache_dir=None):
        fetched.append(name)
        (link := snapshot / name).parent.mkdir(parents=True, exist_ok=True)
        if not link.exists():  # As in the hub's cache.
            link.symlink_to(shutil.copy(source / name, blobs / str(len(fetched))))

    for name in ("config.json", "tokenizer.json", "onnx/model.onnx"):  # An unfinished download.
        fetch(None, name, commit)
    listed = [path.relative_to(source).as_posix() for path in source.rglob("*.*")]
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: str(snapshot))
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda *_, **__: listed)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fetch)

    assert embedders.load("org/name", commit).dimensions == 3
    assert "onnx/model_fp16.onnx" not in fetched


def test_a_text_for_which_a_graph_gives_nan_fails_alone(original, with_graph, rag, folder):
    (table := TABLE.copy())[original.query_ids("poison")[1]] = np.nan
    files = write(folder, {"a.txt": "Otters.", "b.txt": "poison"})
    report = rag.ingest(files, embedder=str(with_graph(table=table)))
    assert (report.added, [(p.uri[-5:], "NaN" in p.reason) for p in report.failed]) == (
        1,
        [("b.txt", True)],
    )


def test_a_folder_gets_the_prefixes_of_its_origin_or_a_warning(copy, caplog):
    folder = copy(_name_or_path="intfloat/e5-small-v2")
    (folder / "config_sentence_transformers.json").unlink()
    assert Checkpoint(str(folder), folder).prompts == ("query: ", "passage: ")
    assert not caplog.text

    unknown = Checkpoint(str(folder), folder)
    unknown.config["_name_or_path"] = "tmp/"
    assert unknown.prompts == ("", "")
    assert "config_sentence_transformers.json" in caplog.text


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("ollama:snowflake-arctic-embed:110m", "Represent"),
        ("ollama:snowflake-arctic-embed2", "query: "),
        ("Snowflake/snowflake-arctic-embed-l-v2.0", "query: "),
    ],
)
def test_arctic_has_a_prefix_for_queries_alone(name, start):
    assert known_prompts(name).query.startswith(start) and not known_prompts(name).document
