"""The scripted model on the math team. It orders the operations, and works none of them out."""

import ast
import re

from tests.fakes.model import Say

NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"


class Failed(Exception):
    pass


def lead(prompt, expression):
    """Every operation whose operands are known, at once; then the answer."""
    ready = []

    def call(name, arguments):
        for made, given, output in prompt.calls:
            if (made, given) == (name, arguments):
                if not re.fullmatch(NUMBER, output):
                    raise Failed(output)
                return ast.literal_eval(output)
        ready.append((name, arguments))
        return None

    def ask(agent, verb, numbers):
        if None in numbers or len(numbers) == 1:
            return None if None in numbers else numbers[0]
        return call(agent, {"task": f"{verb} {' and '.join(map(repr, numbers))}"})

    def terms(node, sign=1):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            return terms(node.left, sign) + terms(node.right, sign if isinstance(node.op, ast.Add) else -sign)
        return [(sign, node)]

    def value(node):
        if not isinstance(node, ast.BinOp):
            return ast.literal_eval(node)
        if isinstance(node.op, ast.Mult):
            return ask("multiplier", "Multiply", [value(node.left), value(node.right)])
        if isinstance(node.op, ast.Div):
            pair = {"dividend": value(node.left), "divisor": value(node.right)}
            return None if None in pair.values() else call("divide", pair)
        plain = [sign * value(term) for sign, term in terms(node) if not isinstance(term, ast.BinOp)]
        rest = [(sign, value(term)) for sign, term in terms(node) if isinstance(term, ast.BinOp)]
        so_far = [ask("adder", "Add", plain)] if plain else []
        return ask("adder", "Add", so_far + [None if number is None else sign * number for sign, number in rest])

    try:
        result = value(ast.parse(expression, mode="eval").body)
    except Failed as failure:
        return Say(str(failure))
    return Say(calls=ready) if ready else Say(f"`{expression}` = {result!r}")


def operate(prompt, tool):
    if prompt.calls:
        return Say(prompt.calls[-1][2])
    numbers = [ast.literal_eval(number) for number in re.findall(NUMBER, prompt.last("task"))]
    return Say(calls=[(tool, {"numbers": numbers})])
