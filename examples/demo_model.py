"""Print the model for `make demo`: llama3.2 if Ollama has it, else a small one to import."""

import logging
import sys

from ragsql.errors import Error
from ragsql.local import ollama_server

PREFERRED = "llama3.2"
SMALL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"

logging.basicConfig(format="%(message)s")
logging.getLogger("ragsql").setLevel(logging.INFO)
try:
    model = PREFERRED if ollama_server.has_model(ollama_server.client(), PREFERRED) else SMALL
except Error as error:
    sys.exit(str(error))
print(f"Answering with {model}.", file=sys.stderr)
print(model)
