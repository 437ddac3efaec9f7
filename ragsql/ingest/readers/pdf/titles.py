"""The title in a PDF's properties, unless a program put it there for want of one."""

import re

import pypdfium2

from ragsql.ingest.readers.outline import label

# What programs call a new file, in several languages. A title needs some other word.
_STOCK = """
    untitled anonymous unnamed unknown unspecified none null default new blank no title name
    document doc file pdf page layout print printout image img photo scan scanned from with by a
    camscanner microsoft word powerpoint excel adobe presentation slide sheet book workbook template
    copy of unbenannt ohne titel dokument präsentation folie mappe sans titre nom présentation
    diapositive classeur sin sem título documento presentación apresentação diapositiva de do senza
    titolo presentazione standard di naamloos presentatie dia без имени названия документ
    презентация слайд 無題 无标题 未命名 演示文稿 幻灯片
"""
_FILE_NAME = re.compile(
    r"""\.(?:pdf|docx?|dotx?|rtf|txt|od[tspg]|xls[xm]?|pptx?|pages|key|pub|vsdx?|tex|dvi|e?ps|md
             |indd|qx[dp]|cdr|ai|psd|fm|dwg|x?html?|xml|jpe?g|png|tiff?|gif|bmp|heic|svg|tmp)\b
      | ^Microsoft\ (?:Office\ )?\w+\ -\  | ^[a-z]:\\ | ^\\\\ | ^/ | ^\w+:// | ^about: | \ufffd""",
    re.IGNORECASE | re.VERBOSE,
)


def of(pdf: pypdfium2.PdfDocument) -> str | None:
    try:
        title = label(pdf.get_metadata_value("Title"))
    except UnicodeDecodeError:
        return None
    return title if is_real(title) else None


def is_real(title: str) -> bool:
    words = set(re.findall(r"[^\W\d_]+", title.casefold()))
    is_code = " " not in title and title.isascii() and re.search("[0-9_]", title)
    return not (is_code or words <= set(_STOCK.split()) or _FILE_NAME.search(title))
