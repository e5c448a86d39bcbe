"""The key paths that code reads, found by following the config from Hermes' loaders through the syntax tree.

The code is walked as if it ran. A value is the set of all that an expression may be: places in the config, strings,
and lists or dictionaries of those. The empty set is anything else.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import PurePath

from hermesctl.base.tree import KeyPath
from hermesctl.bridge.source_index import Definition, Index
from hermesctl.contract.lint.key_paths import ANY

UNPLACED = "?"  # begins a path in something that has the name of a config, and that we could not follow
_LOADER = re.compile(
    r"(load_config|read_raw_config|load_cli_config|read_user_config_raw|load_user_config_effective)(_readonly)?"
    r"|_load_gateway_(runtime_)?config"
)
_PARSER = re.compile(r"safe_load|yaml_load|(load|read)_(\w+_)?yaml")
_NAMED_AS_CONFIG = re.compile(r"_?(?:(\w+)_)?(?:cfg|config|section)")
_KEY = re.compile(r"[A-Za-z_][\w-]*")
_DOTTED = re.compile(r"\w[\w.*]*")
_WORTH_A_WALK = re.compile(r"onfig|cfg|CONFIG|extra\b")
_COPIES = {"dict", "list", "tuple", "set", "frozenset", "sorted", "reversed", "deepcopy", "copy", "cast", "str", "iter"}
_DEEPEST, _MOST_FRAMES, _MOST_CALLS, _MOST_ROUNDS, _MOST_HABITS = 6, 30, 600, 150, 2


@dataclass(frozen=True)
class _Literal:
    """A list or a dictionary that the code has built."""

    values: tuple["_Value", ...]
    keys: tuple["_Value", ...] | None = field(default=None, hash=False)
    has_config: bool = field(default=False, compare=False)


_Value = frozenset[KeyPath | str | _Literal | Definition]
_Code = tuple[ast.arguments, list[ast.stmt]]
_NOTHING: _Value = frozenset()
_ROOT: _Value = frozenset({()})


def paths(
    sources: dict[PurePath, str], sections: Collection[str], platforms: Collection[str], about: Collection[str] = ()
) -> set[KeyPath]:
    """Return the paths that these files read or write. `sections` has the known names at the top of a config.

    With `about`, the walk begins only at the functions that spell one of those names.
    """
    flow = _Flow(Index(sources), sections, platforms)
    for flow.may_guess in (False, True):  # twice also as an attribute may be used further up than it is set
        flow.results.clear()
        getters = defaultdict(list)
        for each in flow.takes_keys:
            getters[each.family].append(f"{each.name}(")
        for each in flow.index.functions:
            is_about_config = not about and _WORTH_A_WALK.search(each.text)
            if is_about_config or any(word in each.text for word in about or getters[each.family]):
                flow.call(each, (), {})
    top = {*sections, *platforms, *(path[0] for path in flow.read)} - {ANY, UNPLACED}
    return {path[1:] if path[0] == UNPLACED and path[1] in top else path for path in flow.read}


def _union(values: Iterable[_Value]) -> _Value:
    return _NOTHING.union(*values)


def _either(*values: _Value) -> _Value:
    """Return one of several. A key that may be a certain string or an unknown one may be any."""
    found = _union(values)
    return found | {ANY} if not all(values) and any(isinstance(each, str) for each in found) else found


def _config_in(value: _Value) -> _Value:
    return frozenset(each for each in value if isinstance(each, tuple) or getattr(each, "has_config", False))


def _literal(values: Iterable[_Value], keys: Iterable[_Value] | None = None) -> _Value:
    values = tuple(values)
    return frozenset({_Literal(values, None if keys is None else tuple(keys), any(map(_config_in, values)))})


class _Flow:
    """What the walks of all functions share."""

    def __init__(self, index: Index, sections: Collection[str], platforms: Collection[str]) -> None:
        self.index, self.sections, self.platforms = index, sections, platforms
        self.read: set[KeyPath] = set()
        self.may_guess = False
        self.followed: set[tuple[object, str]] = set()  # the names that the config has reached, which need no guess
        self.habits: dict[tuple[PurePath, str], set[KeyPath]] = defaultdict(set)  # what a name means in a file
        self.attributes: dict[tuple[str, str], _Value] = defaultdict(frozenset)
        self.results: dict[Definition, dict[object, _Value]] = defaultdict(dict)
        self.takes_keys: set[Definition] = set()  # those that look up a key which their caller may name
        self.closures: dict[tuple[str, str], tuple[_Walk, _Code]] = {}
        self.stack: list[Definition] = []

    def call(self, callee: Definition, arguments: tuple[_Value, ...], named: dict[str, _Value]) -> _Value:
        results, key = self.results[callee], (arguments, *named.items())
        if key not in results:
            if callee in self.stack or len(self.stack) > _MOST_FRAMES or len(results) > _MOST_CALLS:
                return _NOTHING
            self.stack.append(callee)
            walk, node = _Walk(self, callee), callee.node
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                results[key] = walk.run((node.args, node.body), arguments, named)
            else:
                results[key] = walk.value(getattr(node, "value", None))
            self.stack.pop()
        return results[key]


class _Walk:
    """One call of one function."""

    def __init__(self, flow: _Flow, where: Definition) -> None:
        self.flow, self.where = flow, where
        self.names: dict[str, _Value] = {}
        self.returned = _NOTHING

    def run(self, code: _Code, arguments: tuple[_Value, ...], named: dict[str, _Value]) -> _Value:
        takes, body = code
        names = [each.arg for each in (*takes.posonlyargs, *takes.args) if each.arg not in ("self", "cls")]
        self.names |= dict.fromkeys([*names, *(each.arg for each in takes.kwonlyargs)], _NOTHING)
        self.names |= dict(zip(names, arguments, strict=False)) | named
        if takes.vararg:
            self.names[takes.vararg.arg] = _literal(arguments[len(names) :])
        self.block(body)
        return self.returned

    def define(self, name: str, takes: ast.arguments, body: list[ast.stmt]) -> None:
        """Note an inner function, which may be handed on and called from elsewhere."""
        self.flow.closures[self.where.family, name] = (self, (takes, body))
        self.call_closure(name, (), {})

    def block(self, statements: Iterable[ast.AST]) -> None:
        for node in statements:
            match node:
                case ast.Assign([ast.Name(name)], ast.Lambda(arguments, body)):
                    self.define(name, arguments, [ast.Return(body)])
                case ast.Assign(targets, value):
                    found = self.value(value)
                    for target in targets:
                        self.assign(target, found)
                case ast.AnnAssign(target, _, value):
                    self.assign(target, self.value(value))
                case ast.Return(value) | ast.Expr(ast.Yield(value)):
                    found = self.value(value)
                    self.returned |= found if isinstance(node, ast.Return) else _literal([found])
                case ast.If(test, body, orelse):
                    self.value(test)
                    self.branches(body, orelse)
                case ast.Try(body, handlers, orelse, finalbody):
                    self.branches([*body, *orelse], handlers)
                    self.block(finalbody)
                case ast.For(target, source, body, orelse):
                    for entry in self.entries(self.value(source)):
                        self.assign(target, entry)
                        self.block(body)
                    self.block(orelse)
                case ast.FunctionDef(name, arguments, body) | ast.AsyncFunctionDef(name, arguments, body):
                    self.define(name, arguments, body)
                case ast.ImportFrom(_, names):
                    self.names |= {each.asname: self.defined(each.name) for each in names if each.asname}
                case ast.expr():
                    self.value(node)
                case _:
                    self.block(ast.iter_child_nodes(node))

    def branches(self, first: Iterable[ast.AST], second: Iterable[ast.AST]) -> None:
        before = dict(self.names)
        self.block(first)
        after, self.names = self.names, before
        self.block(second)
        for name, value in after.items():
            if self.names.get(name) is not value:
                self.names[name] = _either(value, self.names.get(name, value))

    def assign(self, target: ast.expr, value: _Value) -> None:
        match target:
            case ast.Name(name):
                self.names[name] = value
            case ast.Attribute(_, name) if config := _config_in(value):
                self.flow.attributes[self.where.family, name] |= config
            case ast.Tuple(parts):
                rows = [each.values for each in value if isinstance(each, _Literal) and len(each.values) == len(parts)]
                for place, part in enumerate(parts):
                    self.assign(part, _union(row[place] for row in rows))
            case ast.Subscript(owner, key):
                self.value(target)
                self.add(owner, _literal([value], [self.value(key)]))

    def add(self, owner: ast.expr, more: _Value) -> None:
        """Note config that is put into a list or a dictionary. The config itself stays what it is."""
        if _config_in(more) and not any(isinstance(each, tuple) for each in self.value(owner)):
            self.assign(owner, self.value(owner) | more)

    def value(self, node: ast.AST | None) -> _Value:
        match node:
            case None | ast.Constant():
                text = getattr(node, "value", None)
                return frozenset({text}) if isinstance(text, str) and " " not in text else _NOTHING
            case ast.Name(name):
                found = self.names[name] if name in self.names else self.defined(name)
                return self.or_guessed(found, self.where, name)
            case ast.Attribute(owner, name):
                self.value(owner)
                found = self.defined(name) if name.isupper() else self.flow.attributes[self.where.family, name]
                if not found and name.startswith("_"):  # a method, to be called later
                    found = frozenset(self.flow.index.find(name, self.where))
                return self.extra() if name == "extra" else self.or_guessed(found, self.where.family, name)
            case ast.Call():
                return self.call(node)
            case ast.Subscript(owner, ast.Slice()) | ast.Await(owner) | ast.Starred(owner):
                return self.value(owner)
            case ast.Subscript(owner, key):
                return self.look_up(self.value(owner), self.value(key))
            case ast.BoolOp(_, options):
                return _either(*map(self.value, options))
            case ast.BinOp(left, _, right):
                return self.value(left) | self.value(right)
            case ast.IfExp(test, body, orelse):
                self.value(test)
                return _either(self.value(body), self.value(orelse))
            case ast.NamedExpr(target, value):
                self.assign(target, found := self.value(value))
                return found
            case ast.JoinedStr(parts):
                texts = [""]
                for part in parts:
                    inside = self.value(part.value if isinstance(part, ast.FormattedValue) else part)
                    endings = [each for each in inside if isinstance(each, str)] or [ANY]
                    texts = [text + ending for text in texts for ending in endings]
                    texts = texts if len(texts) <= _MOST_ROUNDS else [ANY]
                return frozenset(filter(_DOTTED.fullmatch, texts))
            case ast.Tuple(parts) | ast.List(parts) | ast.Set(parts):
                return _literal(self.spread(parts))
            case ast.Dict(keys, values):
                pairs = [(key, self.value(value)) for key, value in zip(keys, values, strict=True)]
                own = _literal((value for key, value in pairs if key), (self.value(key) for key in keys if key))
                return own.union(*(value for key, value in pairs if not key))
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self.comprehension(node, node.generators)
            case _:
                for child in ast.iter_child_nodes(node):
                    self.value(child)
        return _NOTHING

    def defined(self, name: str) -> _Value:
        """Return a constant of a module, or the functions of this name."""
        if _LOADER.fullmatch(name):
            return _ROOT
        found = self.flow.index.find(name, self.where)
        return _union(self.flow.call(each, (), {}) for each in found) if name.isupper() else frozenset(found)

    def extra(self) -> _Value:
        """Return the settings that an adapter gets. Code in a platform's own files reads them for that platform."""
        own = [each for each in (*self.where.file.parts, self.where.file.stem) if each in self.flow.platforms]
        is_about_chat = own or {"gateway", "plugins", "cron", "tools"} & set(self.where.file.parts)
        return frozenset({("platforms", own[0] if own else ANY, "extra")} if is_about_chat else ())

    def or_guessed(self, found: _Value, scope: object, name: str) -> _Value:
        """Add what a name stands for by Hermes' habits, if the config comes there by a way that we cannot follow."""
        if not ((match := _NAMED_AS_CONFIG.fullmatch(name)) or name == "extra"):
            return found
        habit = self.flow.habits[self.where.file, name]
        if not self.flow.may_guess and (places := {each for each in found if isinstance(each, tuple)}):
            self.flow.followed.add((scope, name))
            habit |= {each for each in places if each and each[0] != UNPLACED}
        if not self.flow.may_guess or (scope, name) in self.flow.followed or _config_in(found):
            return found
        if name == "yaml_cfg":  # as a platform's plugin is given it
            return _ROOT
        if not match:
            return self.extra() if "platforms" in self.where.file.parts else found
        if match[1] in self.flow.platforms:
            return frozenset({(match[1],), ("platforms", match[1])})
        by_name = (UNPLACED, match[1]) if match[1] in self.flow.sections else (UNPLACED,)
        return frozenset({by_name, *(habit if len(habit) <= _MOST_HABITS else ())})

    def look_up(self, owner: _Value, key: _Value) -> _Value:
        names = {each if isinstance(each, str) and _KEY.fullmatch(each) else ANY for each in key} or {ANY}
        found: set[KeyPath | str | _Literal | Definition] = set()
        for each in owner:
            if isinstance(each, tuple) and len(each) < _DEEPEST and each[-3:] != (ANY, ANY, ANY):
                below = [(*each, name) for name in names]
                self.flow.read.update(below)
                found.update(below)
                if ANY in names:
                    self.flow.takes_keys.add(self.where)
            elif isinstance(each, _Literal):
                for place, value in enumerate(each.values):
                    if ANY in names or not (each.keys and each.keys[place]) or each.keys[place] & (key | {ANY}):
                        found |= value
        return frozenset(found)

    def entries(self, value: _Value) -> list[_Value]:
        """Return what a loop gets in each round."""
        literals = [each for each in value if isinstance(each, _Literal)]
        rounds = [entry for each in literals for entry in (each.values if each.keys is None else each.keys)]
        rounds += filter(None, [self.look_up(value.difference(literals), _NOTHING)])
        if len(value) > 1:  # with no order among them
            rounds = list(dict.fromkeys(rounds)) if all(each.keys for each in literals) else [_union(rounds)]
        return rounds if 0 < len(rounds) <= _MOST_ROUNDS else [_union(rounds)]

    def spread(self, nodes: list[ast.expr]) -> tuple[_Value, ...]:
        values = ((each, self.value(each)) for each in nodes)
        return tuple(
            one for each, value in values for one in (self.entries(value) if isinstance(each, ast.Starred) else [value])
        )

    def comprehension(self, node: ast.expr, loops: list[ast.comprehension]) -> _Value:
        if not loops and isinstance(node, ast.DictComp):
            return _literal([self.value(node.value)], [self.value(node.key)])
        if not loops:
            return _literal([self.value(getattr(node, "elt", None))])
        found = _NOTHING
        for entry in self.entries(self.value(loops[0].iter)):
            self.assign(loops[0].target, entry)
            self.block(loops[0].ifs)
            found |= self.comprehension(node, loops[1:])
        return found

    def call(self, node: ast.Call) -> _Value:
        arguments = self.spread(node.args)
        named = {each.arg or "": self.value(each.value) for each in node.keywords}
        first = arguments[0] if arguments else _NOTHING
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        if isinstance(node.func, ast.Attribute):
            owner = self.value(node.func.value)
            match name:
                case "get" | "pop" | "setdefault":
                    return self.look_up(owner, first) | _config_in(_union(arguments[1:]))
                case "values":
                    return _literal([self.look_up(owner, _NOTHING)])
                case "items":
                    tables = [each for each in owner if isinstance(each, _Literal) and each.keys]
                    pairs = [pair for each in tables for pair in zip(each.keys or (), each.values, strict=True)]
                    rest = self.look_up(owner.difference(tables), _NOTHING)
                    return _literal(map(_literal, [*pairs, (_NOTHING, rest)] if rest else pairs))
                case "append" | "update" | "extend":
                    self.add(node.func.value, _literal([first]) if name == "append" else first)
                    return _NOTHING
                case "split" if first == {"."}:
                    texts = (each.split(".") for each in owner if isinstance(each, str))
                    return _union(_literal(frozenset({part}) for part in parts) for parts in texts)
                case "copy" | "strip" | "lower" | "keys" if not arguments:
                    return owner
        if name in _COPIES:
            return _union(arguments)
        if name == "enumerate":
            return _literal(_literal([_NOTHING, entry]) for entry in self.entries(first))
        if name == "next":
            return _union(self.entries(first))
        if name == "getattr" and node.args[1:] and isinstance(attribute := getattr(node.args[1], "value", 0), str):
            return self.value(ast.Attribute(ast.Constant(None), attribute))
        closure = self.flow.closures.get((self.where.family, name))
        if closure and (closure[0].where is self.where or not self.defined(name)):
            return (
                self.call_closure(name, arguments, named)
                if any((*arguments, *named.values())) or closure[0].where is self.where
                else _NOTHING
            )
        if name == "from_dict" and "gw_data" in map(ast.unparse, node.args):  # which other functions have filled
            arguments = (first | {(UNPLACED,)},)
        if _PARSER.search(name) and re.search(r"config\.yaml|config_path", self.where.text):
            return _ROOT if "config.yaml" in self.where.text else frozenset({(UNPLACED,)})
        if name in ("to_thread", "partial"):
            return self.call_each(first, arguments[1:], named)
        if name.lstrip("_")[:1].isupper() or name == "cls":  # the fields of a record
            for key, value in named.items():
                self.assign(ast.Attribute(node, key), value)
        match node.func:
            case ast.Name() if name in self.names:
                callees = self.names[name]
            case ast.Attribute(ast.Name(kind)) if kind[0].isupper():
                callees = self.defined(f"{kind}.{name}")
            case _:
                callees = self.defined(name)
        return self.call_each(callees, arguments, named)

    def call_each(self, callees: _Value, arguments: tuple[_Value, ...], named: dict[str, _Value]) -> _Value:
        given = _union((*arguments, *named.values()))
        has_config, found = _config_in(given), callees & _ROOT  # a loader
        for callee in (each for each in callees if isinstance(each, Definition)):
            if not self.where.is_function:  # it builds a table
                found |= self.flow.call(callee, arguments, named)
            elif "keys" in callee.name:
                found |= {each for each in self.flow.call(callee, (), {}) if isinstance(each, _Literal)}
            result = self.flow.call(callee, (), {}) if _WORTH_A_WALK.search(callee.text) else _NOTHING
            if has_config or (given and callee in self.flow.takes_keys):
                result = self.flow.call(callee, arguments, named)
            if callee in self.flow.takes_keys:
                self.flow.takes_keys.add(self.where)
            found |= _config_in(result)
        return found

    def call_closure(self, name: str, arguments: tuple[_Value, ...], named: dict[str, _Value]) -> _Value:
        key = (self.where.family, name)
        outer, code = self.flow.closures.pop(key)  # so that it cannot call itself
        walk = _Walk(self.flow, outer.where)
        walk.names = dict(outer.names)
        found = walk.run(code, arguments, named)
        self.flow.closures[key] = (outer, code)
        return found
