"""The data that OCR needs for a language: the system's, or else conda-forge's."""

import os
from pathlib import Path

from ragsql.local import conda

# By the name of PostgreSQL's text search configuration.
_CODES = {
    "arabic": "ara", "armenian": "hye", "basque": "eus", "catalan": "cat", "danish": "dan",
    "dutch": "nld", "estonian": "est", "finnish": "fin", "french": "fra", "german": "deu",
    "greek": "ell", "hindi": "hin", "hungarian": "hun", "indonesian": "ind", "irish": "gle",
    "italian": "ita", "lithuanian": "lit", "nepali": "nep", "norwegian": "nor",
    "portuguese": "por", "romanian": "ron", "russian": "rus", "serbian": "srp", "spanish": "spa",
    "swedish": "swe", "tamil": "tam", "turkish": "tur", "yiddish": "yid",
}  # fmt: skip


def data_for(language: str) -> tuple[str, str]:
    """The folder of the data, and Tesseract's code for the language."""
    code = _CODES.get(language.rpartition(".")[2], "eng")
    own = [os.environ.get("TESSDATA_PREFIX"), *Path("/usr/share").glob("tesseract-ocr/*/tessdata")]
    for folder in filter(None, own):
        if Path(folder, f"{code}.traineddata").is_file():
            return str(folder), code
    return str(all_data()), code


def all_data() -> Path:
    """The folder of conda-forge's data, for every language."""
    programs = conda.install("ocr", "tesseract", alone="the data for OCR (180 MB)")
    return programs.with_name("share") / "tessdata"
