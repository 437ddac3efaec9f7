"""What a chat program asks of its model behind the user's back, such as a title for a chat."""

from ragsql.agent.assembly import AgentOptions, chosen_model
from ragsql.agent.coaching import Coached
from ragsql.agent.events import Answer
from ragsql.agent.metering import Metered
from ragsql.agent.passages import defused
from ragsql.models.chat import Message

_RULE = Message("system", "Do the task, and reply with nothing but its result.")


def do(task: str, options: AgentOptions) -> Answer:
    """It needs no documents, and belongs in no session."""
    served, parameters = chosen_model(options)
    model = Coached(meter := Metered(served), parameters, is_prompted=False)
    pieces = model.stream([_RULE, Message("user", defused(task))], [])
    text = "".join(piece for piece in pieces if isinstance(piece, str))
    return Answer(text.strip(), (), "", usage=meter.usage)
