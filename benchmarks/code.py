"""Whether a search for a name finds its definition first, in real packages.

Universal Ctags says what is defined where. It shares no code with tree-sitter or with ragsql.
"""

import json
import subprocess
from collections import Counter
from pathlib import Path
from statistics import fmean

from benchmarks.rig import Rig
from ragsql.aliases import Json
from ragsql.ingest.readers.text.code.definitions import WHOLE_CHARACTERS
from ragsql.storage.hits import Hit

# Debian's name for each package, and the folder and suffix of its source.
TUNED_ON = {
    "python3-requests": ("usr/lib/python3/dist-packages/requests", "py"),
    "golang-github-gorilla-mux-dev": ("usr/share/gocode/src", "go"),
    "librust-semver-dev": ("usr/share/cargo/registry", "rs"),
    "librust-url-dev": ("usr/share/cargo/registry", "rs"),
    "ruby-rack": ("usr/share/rubygems-integration", "rb"),
    "node-express": ("usr/share/nodejs/express/lib", "js"),
}
HELD_OUT = {
    "python3-click": ("usr/lib/python3/dist-packages/click", "py"),
    "golang-github-spf13-cobra-dev": ("usr/share/gocode/src", "go"),
    "librust-toml-dev": ("usr/share/cargo/registry", "rs"),
    "node-commander": ("usr/share/nodejs/commander/lib", "js"),
    "ruby-thor": ("usr/share/rubygems-integration", "rb"),
}
# As people ask for a class of `requests`.
QUESTIONS = {
    "Session": "Session",
    "class HTTPAdapter": "HTTPAdapter",
    "where is Response defined": "Response",
}
# The kinds of tag that are functions, methods or types. In Go and Rust, a member is a field.
_KINDS = {
    "py": {"class", "function", "member"},
    "go": {"func", "interface", "struct", "talias", "type"},
    "rs": {"enum", "function", "interface", "macro", "method", "struct", "typedef"},
    "js": {"class", "function", "generator", "getter", "method", "setter"},
    "rb": {"class", "method", "module", "singletonMethod"},
}


def measure(rig: Rig) -> Json:
    return {
        "tuned on": {name: package(rig, name, *place) for name, place in TUNED_ON.items()},
        "held out": {name: package(rig, name, *place) for name, place in HELD_OUT.items()},
        "ranks in requests": questions(rig, "python3-requests"),
    }


def package(rig: Rig, name: str, source: str, suffix: str) -> Json:
    folder = _fetched(rig, name) / source
    rig.rag.ingest(folder, collection=name, include=[f"*.{suffix}"])
    tags = defined_once(folder, suffix)
    firsts = [(tag, rig.rag.search(tag["name"], name, 1)) for tag in tags]
    found = [(tag, hits[0]) for tag, hits in firsts if hits and _holds(hits[0], tag)]
    asked = [(tag, rig.rag.search(f"where is {tag['name']} defined", name, 1)) for tag in tags]
    fitting = [(tag, hit) for tag, hit in found if _fits(tag)]
    return {
        "names": len(tags),
        "first": len(found) / len(tags),
        "first, if asked where": fmean(any(_holds(h, tag) for h in hits) for tag, hits in asked),
        "of those first, headed": fmean(tag["name"] in (hit.heading or "") for tag, hit in found),
        "of those that fit, whole": fmean(hit.end_line >= tag["end"] for tag, hit in fitting)
        if fitting
        else None,
        "missed": sorted({tag["name"] for tag in tags} - {tag["name"] for tag, _ in found}),
    }


def questions(rig: Rig, name: str) -> Json:
    source, suffix = TUNED_ON[name]
    tags = {tag["name"]: tag for tag in defined_once(_fetched(rig, name) / source, suffix)}

    def rank(question: str, tag: Json) -> int | None:
        return next((h.rank for h in rig.rag.search(question, name, 50) if _holds(h, tag)), None)

    return {question: rank(question, tags[wanted]) for question, wanted in QUESTIONS.items()}


def defined_once(folder: Path, suffix: str) -> list[Json]:
    """The functions, methods and types whose name no other has."""
    files = sorted(folder.rglob(f"*.{suffix}"))
    command = ["ctags", "--output-format=json", "--fields=+ne", "--extras=-{anonymous}", *files]
    listed = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    tags = [tag for tag in map(json.loads, listed) if tag["kind"] in _KINDS[suffix]]
    counts = Counter(tag["name"] for tag in tags)
    return [tag for tag in tags if counts[tag["name"]] == 1]


def _holds(hit: Hit, tag: Json) -> bool:
    """Whether it has the very line that defines the name."""
    return tag["path"] == hit.uri and hit.start_line <= tag["line"] <= hit.end_line


def _fits(tag: Json) -> bool:
    """Ctags knows where a definition ends in only some languages, and never counts its comments,
    so this takes the lines up from it to the first empty one."""
    if "end" not in tag:
        return False
    lines = Path(tag["path"]).read_text().split("\n")
    above = "\n".join(lines[: tag["line"]]).rpartition("\n\n")[2]
    return len("\n".join([above, *lines[tag["line"] : tag["end"]]])) <= WHOLE_CHARACTERS


def _fetched(rig: Rig, name: str) -> Path:
    """The package's files, unpacked and not installed."""
    folder = rig.folder / "code" / name
    if not (folder / "usr").exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", "-qq", name], cwd=folder, check=True)
        subprocess.run(["dpkg-deb", "--extract", *folder.glob("*.deb"), folder], check=True)
    return folder
