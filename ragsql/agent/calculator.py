"""The `calculate` tool: decimal arithmetic on a short list of operations."""

import ast
import decimal
import operator
from decimal import Decimal
from typing import Annotated

from pydantic import Field
from simpleeval import InvalidExpression, SimpleEval

from ragsql.errors import UsageError

_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_DIGITS = 34
_HINT = "Use numbers, + - * / % ^, brackets and abs, min, max, round, sqrt. 15% of 80 is 15/100*80."


def _round(number: Decimal, places: Decimal = Decimal(0)) -> Decimal:
    return number.quantize(Decimal(1).scaleb(-places), decimal.ROUND_HALF_UP)


_FUNCTIONS = {"abs": abs, "min": min, "max": max, "round": _round, "sqrt": Decimal.sqrt}


def calculate(
    expression: Annotated[str, Field(description="Such as 3 * 19.99", max_length=500)],
) -> str:
    """Do exact arithmetic."""
    source = expression.strip().replace("^", "**").replace("×", "*").replace("÷", "/")
    evaluator = SimpleEval(operators=_OPERATORS, functions=_FUNCTIONS, names={})
    evaluator.nodes = {kind: evaluator.nodes[kind] for kind in (ast.UnaryOp, ast.BinOp, ast.Call)}
    # From the literal's own text, since 0.1 is no longer exact once it is a float.
    evaluator.nodes[ast.Constant] = lambda node: Decimal(ast.get_source_segment(source, node) or "")
    try:
        with decimal.localcontext(decimal.Context(prec=_DIGITS, Emax=1000, Emin=-1000)):
            result = evaluator.eval(source, ast.parse(source, mode="eval").body).normalize()
    except ZeroDivisionError:
        raise UsageError("division by zero") from None
    except decimal.Overflow:
        raise UsageError("the result is too large") from None
    except (InvalidExpression, SyntaxError, ArithmeticError, TypeError, ValueError, RecursionError):
        raise UsageError("that is not arithmetic", _HINT) from None
    return f"{expression.strip()} = {result:{'f' if abs(result.adjusted()) < _DIGITS else 'e'}}"
