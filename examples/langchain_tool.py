"""ragsql as a LangChain tool: text for the model, and the hits for the program."""

from langchain_core.tools import BaseTool, tool

import ragsql


def search_tool(rag: ragsql.Client, collection: str = "default") -> BaseTool:
    @tool(response_format="content_and_artifact")
    def search_documents(query: str) -> tuple[str, list[ragsql.Hit]]:
        """Find passages in the user's documents."""
        hits = rag.search(query, collection, k=4)
        return "\n\n".join(f"[{hit.rank}] {hit.place}\n{hit.content}" for hit in hits), hits

    return search_documents
