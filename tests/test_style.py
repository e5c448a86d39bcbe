"""The rules of style that ruff has none for."""

import ast
import re

import pytest

from support import tools

BROAD = {"Failure", "OSError", "Exception", "BaseException"}
# The handler itself cannot log, and the bridge runs in Hermes' process, whose log is not masked.
CANNOT_LOG = ("hermesctl/base/log.py", "hermesctl/bridge/")
PRIVATE_WORDS = re.compile(
    r"(^|_)(way_back|ways?_in|take_back|taken_back|lease|looks|scene|subject|seams?|doors|stamp|unborn|life)(_|$)"
)


def names_in(*nodes):
    return {each.id for node in nodes if node for each in ast.walk(node) if isinstance(each, ast.Name)}


def is_a_call_of(node, pattern):
    return isinstance(node, ast.Call) and re.fullmatch(pattern, ast.unparse(node.func))


def drops_an_error(node):
    if is_a_call_of(node, r"(contextlib\.)?suppress"):
        return names_in(*node.args) & BROAD
    if not isinstance(node, ast.ExceptHandler) or not names_in(node.type) & BROAD:
        return False
    logs = r"(?i).*log.*\.(debug|info|warning|error|exception)"
    inside = [each for statement in node.body for each in ast.walk(statement)]
    is_seen = any(isinstance(each, ast.Raise) or is_a_call_of(each, logs) for each in inside)
    return not (is_seen or node.name in names_in(*node.body))


def multiplies_by_a_flag(node):
    if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)):
        return False
    is_text = isinstance(node.left, ast.Constant) and isinstance(node.left.value, str)
    is_a_flag = isinstance(node.right, ast.Compare | ast.BoolOp | ast.UnaryOp) or re.match(
        r"(bool|any|all|isinstance)\(|([\w.]+\.)?(is|has|may|with)_", ast.unparse(node.right)
    )
    if isinstance(node.left, ast.List | ast.Tuple):
        return is_a_flag or not isinstance(node.right, ast.Constant | ast.BinOp | ast.Call)
    return is_a_flag and (is_text or isinstance(node.left, ast.JoinedStr))


def has_a_vague_docstring(node):
    is_a_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    return is_a_function and (ast.get_docstring(node) or "").startswith(("It ", "One ", "Those ", "Gives "))


def has_a_private_word(node):
    """Look only at the names that we give, as those of Hermes and of libraries are not ours to choose."""
    name = getattr(node, "name", None) if not isinstance(node, ast.alias) else node.asname
    if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
        name = node.id if isinstance(node, ast.Name) else node.attr
    name = node.arg if isinstance(node, ast.arg) else name
    return PRIVATE_WORDS.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name or "").lower())


RULES = {
    drops_an_error: ["with suppress(KeyError, OSError): pass", "try: pass\nexcept Failure as error: pass"],
    multiplies_by_a_flag: ["[x] * flag", "'s' * (count > 1)", "[x] * bool(y)"],
    has_a_vague_docstring: ["def f():\n 'Gives one.'"],
    has_a_private_word: ["class WayBack: pass", "def f(scene): pass", "self.old_lease = 1"],
}


@pytest.fixture(scope="module")
def nodes():
    paths = [
        path
        for folder in ("src/hermesctl", "src/hermes_host", "plugins")
        for path in (tools.ROOT / folder).rglob("*.py")
    ]
    assert paths
    return {str(path.relative_to(tools.ROOT)): list(ast.walk(ast.parse(path.read_text()))) for path in paths}


@pytest.mark.parametrize("rule", RULES)
def test_the_source_keeps_the_rule(nodes, rule):
    assert all(any(map(rule, ast.walk(ast.parse(example)))) for example in RULES[rule])
    if rule is drops_an_error:
        on_the_host = (path for path in nodes if path.startswith("src/hermesctl/"))
        nodes = {path: nodes[path] for path in on_the_host if not path.removeprefix("src/").startswith(CANNOT_LOG)}
    found = [f"{path}:{node.lineno}" for path, listed in nodes.items() for node in listed if rule(node)]
    assert not found, "\n".join(found)
