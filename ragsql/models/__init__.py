"""Language models, and the Ollama server that runs them."""
