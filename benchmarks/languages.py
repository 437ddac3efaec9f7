"""Search in a collection of four languages, made with no flags, and the cost of telling them."""

import json
import time
from pathlib import Path
from statistics import fmean

from benchmarks import ingest
from benchmarks.rig import Rig, seconds
from ragsql import evaluation
from ragsql.aliases import Json
from ragsql.evaluation import metrics, questions
from ragsql.ingest.writing import languages
from ragsql.settings import DEFAULT_EMBEDDER

# XQuAD's paragraphs are dealt out to these in turn, so each is there once.
LANGUAGES = ("de", "ru", "zh")
DISTRACTORS = "talk-clapnq"  # English, also from Wikipedia.


def measure(rig: Rig) -> Json:
    return {
        "chosen": relevance(rig, "languages"),
        # These English paragraphs are hard distractors, since they come from the same articles.
        "with_english_paragraphs": relevance(rig, "languages-hard", (*LANGUAGES, "en")),
        "english_model": relevance(rig, "languages-minilm", embedder=DEFAULT_EMBEDDER, every=4),
        "telling": _telling(rig),
    }


def relevance(
    rig: Rig,
    name: str,
    codes: tuple[str, ...] = LANGUAGES,
    embedder: str | None = None,
    every: int = 1,
) -> Json:
    """nDCG@10 by the paragraph's language, asked in that language and in English."""
    assert rig.data
    collection, folder = rig.collection(name), rig.folder / "xquad-mixed"
    dealt = _mix(rig.data, folder, codes)
    evaluation.ingest_beir(collection, folder, {"embedder": embedder})
    model = collection.setup().load_embedder()

    def ndcg(asked_in: str, written_in: str) -> float:
        asked = questions.from_beir(rig.data / f"xquad-{asked_in}", "corpus.jsonl")
        gains = []
        for question in [q for q in asked if q.gains.keys() <= dealt[written_in]][::every]:
            vector = model.embed_query(question.text).tolist()
            ranking = evaluation.rank_documents(collection, question.text, vector, "reranked")
            gains.append(metrics.measure(ranking, question.gains)["ndcg@10"])
        return fmean(gains)

    own = {code: ndcg(code, code) for code in LANGUAGES}
    english = {code: ndcg("en", code) for code in LANGUAGES}
    return {
        "embedder": collection.setup().embedder,
        "own_language": own | {"mean": fmean(own.values())},
        "in_english": english | {"mean": fmean(english.values())},
    }


def _mix(data: Path, folder: Path, codes: tuple[str, ...]) -> dict[str, set[str]]:
    """Writes the corpus, and returns the uris of each language's paragraphs."""

    def records(name: str) -> list[Json]:
        return [json.loads(line) for line in (data / name / "corpus.jsonl").open()]

    dealt = {code: records(f"xquad-{code}")[turn :: len(codes)] for turn, code in enumerate(codes)}
    corpus = [*records(DISTRACTORS), *(record for some in dealt.values() for record in some)]
    folder.mkdir(exist_ok=True)
    (folder / "corpus.jsonl").write_text("\n".join(map(json.dumps, corpus)))
    return {code: {f"corpus.jsonl#{r['_id']}" for r in some} for code, some in dealt.items()}


def _telling(rig: Rig) -> Json:
    """Its processor time, with the loading of its model, in a first ingest of some manuals."""
    folder, tell, spent = ingest.copy_manuals(rig.folder / "tenth", every=10), languages.tell, []

    def timed(*document: str) -> str | None:
        started = time.thread_time()
        try:
            return tell(*document)
        finally:
            spent.append(time.thread_time() - started)

    languages._detector.cache_clear()  # noqa: SLF001
    languages.tell, started = timed, time.process_time()
    whole = seconds(lambda: rig.rag.ingest(folder, "telling"))
    languages.tell, processor = tell, time.process_time() - started
    figures = {
        "embedder": rig.rag.collections.show("telling")["embedder"],
        "documents": rig.rag.find(collection="telling", facets=["language"])["facets"]["language"],
        "share_of_time": sum(spent) / whole,
        "share_of_the_clients_processor_time": sum(spent) / processor,
    }
    rig.rag.collections.delete("telling")
    return figures
