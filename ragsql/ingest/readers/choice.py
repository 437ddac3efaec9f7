"""Which files are read, going by their names. It holds in folders and in archives alike."""

import re
from collections.abc import Sequence

from pathspec import GitIgnoreSpec

from ragsql.errors import UsageError
from ragsql.ingest.readers import globs, secrets

ARCHIVE = re.compile(r"(?is).*\.(zip|tar|tgz|tbz2?|txz|tar\.(gz|bz2|xz))")
MAILBOX = re.compile(r"(?is)(.*[./])?mbox|.*\.mbx")
IMAGE = re.compile(r"(?is).*\.(png|jpe?g|gif|bmp|webp|tiff?)")

_BINARY_FILE = re.compile(
    r""".*\.(
        ico|icns|heic|avif|psd|svgz?|eps
        |mp[34]|m4[av]|wav|flac|ogg|opus|aac|avi|mkv|mov|webm|wmv|ttf|otf|woff2?|eot
        |bz2|xz|zst|7z|rar|jar|whl|deb|rpm|dmg|iso|img|apk|msi
        |exe|dll|so|dylib|[ao]|class|py[cod]|wasm|bin|mo
        |sqlite3?|db|parquet|npy|npz|pkl|pickle|pth?|onnx|safetensors|gguf|h5
    )(\.gz)?""",
    re.VERBOSE,
)


class Choice:
    """Patterns are written as in a .gitignore, and paths are relative to the folder."""

    def __init__(
        self, include: Sequence[str] = (), exclude: Sequence[str] = (), images: bool = False
    ) -> None:
        self._include = _patterns(include, "--include")
        self._exclude = _patterns(exclude, "--exclude")
        self._images = images
        self._exactly_included = _exact(include, "--include")
        self._exactly_excluded = _exact(exclude, "--exclude")

    def without_patterns(self) -> "Choice":
        """For what is read along with a chosen file. An exact name still lets in a secret."""
        choice = Choice(images=self._images)
        choice._exactly_included = self._exactly_included
        return choice

    def excludes(self, path: str) -> bool:
        """A folder's path ends in a slash."""
        return self._exclude.match_file(path)

    def excludes_by_name(self, path: str) -> bool:
        """Whether --exclude has the file's exact name."""
        return _is_spelled_out(path, self._exactly_excluded)

    def takes_back(self, path: str) -> bool:
        """Whether a pattern with `!` decides about it."""
        return self._exclude.check_file(path).include is False

    def insists_on(self, path: str) -> bool:
        """Whether --include has the file's exact name, which lets in a store of secrets."""
        return _is_spelled_out(path, self._exactly_included)

    def objection(self, path: str, is_regular: bool = True, is_named: bool = False) -> str | None:
        """Why a file is left out, if it is."""
        name = path.rpartition("/")[2].lower()
        is_archive = bool(ARCHIVE.fullmatch(name))
        if self.excludes(path):
            return "excluded"
        if self._include.patterns and not is_archive and not self._include.match_file(path):
            return "not included"
        if not is_regular:
            return "not a regular file"
        if name.startswith("~$"):
            return "Office lock file"
        if (reason := secrets.by_name(path)) and not self.insists_on(path):
            return reason
        if IMAGE.fullmatch(name):
            return None if self._images or is_named else "binary"
        return "binary" if _BINARY_FILE.fullmatch(name) and not is_archive else None


def _exact(lines: Sequence[str], option: str) -> list[tuple[str, GitIgnoreSpec]]:
    return [(name, _patterns([line], option)) for line in lines if (name := _exact_name(line))]


def _is_spelled_out(path: str, exact: list[tuple[str, GitIgnoreSpec]]) -> bool:
    return any(name == path.rpartition("/")[2] and line.match_file(path) for name, line in exact)


def _exact_name(line: str) -> str | None:
    """The file name that a pattern spells out, with no wildcard in it."""
    name = line.rpartition("/")[2]
    has_wildcard = {*re.sub(r"\\.", "", name)} & {*"*?["}
    return None if has_wildcard else re.sub(r"\\(.)", r"\1", name)


def _patterns(lines: Sequence[str], option: str) -> GitIgnoreSpec:
    try:
        return globs.spec(line.removeprefix("./") for line in lines)
    except ValueError as error:
        raise UsageError(
            f"{option}: {error}", "Write it as in a .gitignore, such as '*.md' or 'drafts/'."
        ) from error
