"""What an ingest or a worker did."""

from dataclasses import asdict, dataclass, field

from ragsql.aliases import Json


@dataclass(frozen=True, slots=True)
class Problem:
    """A file or document that was left out, and why."""

    uri: str
    reason: str


@dataclass(slots=True)
class IngestReport:
    """What a run did, in documents."""

    added: int = 0
    updated: int = 0
    unchanged: int = 0
    deleted: int = 0
    embedded: int = 0  # Chunks that went through the model.
    skipped: list[Problem] = field(default_factory=list)
    failed: list[Problem] = field(default_factory=list)
    moved: int = 0
    # Of a dry run: for each uri, whether it would be "added", "updated", "moved" or "deleted".
    changes: dict[str, str] = field(default_factory=dict)

    def to_dict(self) -> Json:
        return asdict(self)
