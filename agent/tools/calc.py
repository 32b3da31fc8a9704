"""Arithmetic. The expression is parsed and walked, never run as code, and its size is bounded."""

import ast
import math
import operator
import statistics
from collections.abc import Callable
from typing import Any

from agent.specialist import loan_payment

MAX_LENGTH, MAX_VALUE = 1000, 1e300
OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda a, b: a**b if type(a) is type(b) is int and 0 <= b <= 1000 else math.pow(a, b),
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
FUNCTIONS: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in ("sqrt", "log", "exp", "sin", "cos", "floor", "ceil")},
    **{function.__name__: function for function in (abs, min, max, loan_payment)},
    "round": lambda value, digits=0: round(value, max(-300, min(digits, 300))),
    "mean": lambda *values: statistics.fmean(values),
}
CONSTANTS = {"pi": math.pi, "e": math.e}


def tool_info() -> dict[str, Any]:
    return {
        "name": "calc",
        "description": (
            "Work out an expression of plain numbers, + - * / ** and sqrt, log, exp, round, min, "
            "max, mean. For a monthly payment, use loan_payment(amount, yearly_rate, months). "
            "Examples: 240 * 0.15, or loan_payment(5000, 0.045, 24)."
        ),
        "input_schema": {
            "type": "object",
            "properties": {"expression": {"type": "string"}},
            "required": ["expression"],
        },
    }


def tool_function(expression: str) -> str:
    try:
        if len(expression) > MAX_LENGTH:
            raise ValueError(f"it is over {MAX_LENGTH} characters")
        value = _value(ast.parse(expression.strip().replace("^", "**"), mode="eval").body)
    except (
        SyntaxError,
        ValueError,
        TypeError,
        ArithmeticError,
        RecursionError,
        MemoryError,
    ) as error:
        return f"Error: cannot work that out: {error}"
    return str(value) if isinstance(value, int) else f"{value:.12g}"


def _value(node: ast.expr) -> float:
    match node:
        case ast.Constant(value=int() | float() as number):
            result = number
        case ast.Name(id=name) if name in CONSTANTS:
            result = CONSTANTS[name]
        case ast.UnaryOp(op=op) if type(op) in OPERATORS:
            result = OPERATORS[type(op)](_value(node.operand))
        case ast.BinOp(op=op) if type(op) in OPERATORS:
            result = OPERATORS[type(op)](_value(node.left), _value(node.right))
        case ast.Call(func=ast.Name(id=name)) if name in FUNCTIONS:
            named = {str(keyword.arg): _value(keyword.value) for keyword in node.keywords}
            result = FUNCTIONS[name](*map(_value, node.args), **named)
        case _:
            raise ValueError(f"{ast.unparse(node)[:40]} is not a number, an operator or a function")
    if not abs(result) <= MAX_VALUE:
        raise OverflowError("a number is too large")
    return result
