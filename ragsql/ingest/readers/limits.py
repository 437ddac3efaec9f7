"""How much one file may ask of a reader. docs/ states these figures."""

MB = 1_000_000

FILE_BYTES = 250 * MB
UNPACKED_BYTES = 1_000 * MB  # Zipped formats wrap little text in much XML.
CONTAINER_BYTES = 20_000 * MB  # An archive or a mailbox, which is read a member at a time.
MEMBERS = 100_000
NESTING = 4  # Archives and attachments within each other.
TEXT_CHARACTERS = 250 * MB  # Column names repeat on each row, so text can outgrow its file.
CODE_CHARACTERS = 5 * MB  # A syntax tree is large, so longer code is read as plain text.
JSON_DEPTH = 100
METADATA_CHARACTERS = 250_000
HEADING_CHARACTERS = 200  # A heading goes in front of every chunk below it.
PARSE_SECONDS = 60.0
PARSE_SECONDS_PER_MB = 10.0
OCR_SECONDS_PER_PAGE = 20.0
