import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from hermesctl.base import tree, yamledit, yamlfile
from hermesctl.base.errors import BadInput

BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a: 1\nb:\n  c: 1\n  c: 2\n", "f.yaml:4: c: is a duplicate key, first set on line 3"),
        (b"a: 1\n\tb: 2\n", "f.yaml:2: is not valid YAML"),
        (b"a: 1\n---\nb: 2\n", "f.yaml:2: is not valid YAML"),
        (b"a: 1\nb: {{ c }}\n", "f.yaml:2: a value that begins with"),
        (b"- a\n", "must be a mapping"),
        (b"a: 2026-13-45\n", "date or number that does not exist"),
        (b"a: \xe9\n", "is not UTF-8"),
        (b"a: \x00\n", "a character that YAML does not allow"),
        (BOMB.encode(), "expands to more than the limit"),
        (b"a: &a [*a]\n", "expands to more than the limit"),
        (b"a: " + b"[" * 5000, "nested deeper than the limit"),
        (b"#" * 1_000_001, "larger than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refused(tmp_path, content, message):
    (tmp_path / "f.yaml").write_bytes(content)
    with pytest.raises(BadInput, match=message):
        yamlfile.read(tmp_path / "f.yaml")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('a:\n  b: "x"   # why\n  c: 0.50\n', 'a:\n  b: "y"   # why\n  c: 0.50\n'),
        ("a:\n    b: 1\n    c: 2\n    # stays\nd: 1\n", "a:\n    b: 1\n    # stays\nd: 1\n"),
        ("a:\n    b: 1\n\n# next\nd: 1\n", "a:\n    b: 1\n    c: 'off'\n\n# next\nd: 1\n"),
        ("a: text  # note\nb: 1\n", "a:  # note\n  c: 1\nb: 1\n"),
        ("a:\n  # later\nb: 1\n", "a:\n  c: 1\n  # later\nb: 1\n"),
        ("a: 1\r\nb: 2\r\n", "a: 1\r\nb: 3\r\nc: é\r\n"),
        ("a: 1\rb: 2\r", "a: 1\rb: 3\r"),
        ("# only a comment\n", "# only a comment\na: 1\n"),
        ("a:\n  - x  # one\n  - y  # two\n", "a:\n  - y  # two\n  - z\n  - x  # one\n"),
        ("a:\n- x\n# over\n- b: '#1'  # beside\n- z\n# end\n", "a:\n- x\n# over\n# beside\n- w\n- z\n# end\n"),
        ("a: {b: 1}  # flow\n", "a: {b: 2}  # flow\n"),
        ("a: &x\n  b: 1\nc: *x\n", "a: &x\n  b: 2\nc: {b: 1}\n"),
        ("a: 1\nb:\tkey\t# why\nc: [é,\t2]\t\n", "a: 2\nb:\tkey\t# why\nc: [é,\t2]\t\n"),
        ("a: 😀\t# why\nb: 1\t# this\n", "a: 😀\t# why\nb: 2\t# this\n"),
        ("a: 1\nb:\n  c: |\n    text", "a: 2\nb:\n  c: |\n    text"),
        ("a: >\n  text", "a: text\nb: 1\n"),
        ("a: &x {b: 1}\nc:\n  <<: *x  # why\n  d: 1\n", "a: &x {b: 1}\nc:\n  # why\n  d: 1\n"),
        ("? a  # why\nb: 1\n", "# why\na: 1\nb: 1\n"),
        ("a: |\n  text\n\n# about b\nb: 1\n", "a: |\n  text\n\n# about b\nb: 2\n"),
    ],
)
def test_an_edit_touches_nothing_else(before, after):
    assert yamledit.rewrite(before, yamlfile.parse(after, "f"), "f") == after


def test_an_edit_that_cannot_be_proved_is_refused():
    with pytest.raises(BadInput, match="cannot be edited safely"):
        yamledit.rewrite("a: !!omap [b: 1]\n", {"a": [("b", 2)]}, "f")


def test_tabs_are_replaced_only_where_they_mean_nothing():
    assert yamledit.without_tabs('a:\t"x\ty"\t# why\r\n', "f") == 'a: "x\ty" # why\r\n'
    assert yamledit.without_tabs("a: x\ty  # why\n", "f") == '# why\na: "x\\ty"\n'


keys = st.sampled_from(["a", "b", "c", "on", "1", "x y", "é"])
scalars = st.none() | st.booleans() | st.integers() | st.text(max_size=12) | st.sampled_from(["off", "a: b", "#"])
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=8)
configs = st.dictionaries(keys, values)


@given(configs, configs, st.sampled_from([False, None, True]), st.sampled_from([2, 4]))
def test_any_config_can_be_edited_into_any_other(old, new, flow, indent):
    text = "# head\n" + yaml.safe_dump(old, default_flow_style=flow, indent=indent, width=20) + "# tail\n"
    edited = yamledit.rewrite(text, new, "f")
    assert yamledit.same(yaml.safe_load(edited), new)
    assert edited.startswith("# head\n")
    assert edited.endswith("# tail\n")


@given(configs, configs)
def test_merging_is_idempotent_and_keeps_what_it_does_not_own(live, declared):
    merged = tree.merged(live, declared)
    assert tree.merged(merged, declared) == merged
    owned = [path for path, _ in tree.leaves(declared)]
    assert all(tree.get(merged, path) == value for path, value in tree.leaves(declared))
    for path, value in tree.leaves(live):
        if not any(path[: len(other)] == other[: len(path)] for other in owned):
            assert tree.get(merged, path) == value


SECRET = "sk-Live-0123456789"
# Lines as people and programs write them, and slips beside a secret.
LINES = [
    *("a: 1", "b:", "  c: S", "  d:\tS", "e: S\t# note", "f: |", "f: >+", "  S", "g: [S,\t1]", "- S", "  - S", "# é\t"),
    *("h: &x", "i: *x", "  <<: *x", "<<: *x", "? j", ": S", "---", "...", "", "\t", "\tk: S", "S:", "[S]: 1", "l: *S"),
    *("m: !!bool S", "m: !!int S", "m: !!timestamp S", "m: !!binary éS", "m: !S 1", "n: 'S", 'n: "\\S"', "%S", "o: @S"),
]
lines = st.lists(st.sampled_from([line.replace("S", SECRET) for line in LINES]), max_size=4)


@settings(max_examples=600)
@given(lines, st.sampled_from(["\n", "\r\n"]), st.booleans(), st.dictionaries(st.sampled_from("abfhz"), values))
def test_what_the_reader_takes_the_editor_takes_and_no_refusal_quotes_the_file(lines, line_end, is_ended, changes):
    text, refusal = line_end.join(lines) + line_end * is_ended, None
    try:
        old = yamlfile.parse(text, "f")
    except BadInput as error:
        refusal = str(error)
    if refusal:
        assert SECRET not in refusal
        return
    assert yamledit.same(yamlfile.parse(yamledit.rewrite(text, old | changes, "f"), "f"), old | changes)
    assert yamledit.same(yaml.safe_load(yamledit.without_tabs(text, "f")) or {}, old)
