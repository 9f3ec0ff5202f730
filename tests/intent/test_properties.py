"""What holds for any paths, layers and files."""

import json
from copy import deepcopy

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from gitopsd.intent.files import parse_file
from gitopsd.intent.layers import patched
from gitopsd.model.fields.paths import dig, format_path, leaves, parse_path, with_value
from gitopsd.model.objects import canonical

keys = st.sampled_from("abc")
scalars = st.booleans() | st.integers(-9, 9) | st.sampled_from(["", "x", "a b"])


def trees(scalars, keys=keys):
    return st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=8,
    )


def body(spec, api_version="example.com/v1"):
    return {"apiVersion": api_version, "kind": "A", "metadata": {"name": "a"}, "spec": spec}


def document(file, content):
    [(_, parsed)] = parse_file(file, json.dumps(content, indent=1).encode()).documents
    return parsed


specs = st.dictionaries(keys, trees(scalars), min_size=1)
patches = st.dictionaries(keys, trees(scalars | st.none()), min_size=1)
pools = st.dictionaries(keys, st.dictionaries(keys, scalars))


@given(st.lists(st.text(max_size=5) | st.integers(0, 999), max_size=5).map(tuple))
def test_a_printed_path_reads_back(path):
    assert parse_path(format_path(path)) == path


@given(specs, st.lists(keys, min_size=1, max_size=3).map(tuple), scalars)
def test_a_value_that_is_set_is_found_and_the_original_is_untouched(tree, path, value):
    original = deepcopy(tree)

    changed = with_value(tree, path, value)

    assert dig(changed, *path) == value
    assert dig(with_value(changed, path, None), *path) is None
    assert tree == original


@given(specs, patches)
def test_each_value_comes_from_the_last_layer_that_has_it_and_says_so(base, patch):
    layers = [document("base", body(base)), document("patch", body(patch))]

    merged = patched(*layers)

    assert [layer.body["spec"] for layer in layers] == [base, patch]
    assert patched(merged, layers[1]).body == merged.body
    for path, value in leaves(patch, ("spec",)):
        assert value == {} or dig(merged.body, *path) == value
    for path, value in leaves(merged.body["spec"], ("spec",)):
        setter = layers[dig(layers[1].body, *path) is not None]
        assert value == {} or dig(setter.body, *path) == value
        assert value == {} or merged.origin.locate(path) == setter.origin.locate(path)


@given(pools, pools)
def test_pools_merge_as_a_map_of_their_names_would(base, patch):
    def definition(by_name):
        listed = [{"name": name, **fields} for name, fields in by_name.items()]
        return body({"driverPools": listed}, "gitopsd.io/v1alpha1")

    merged = patched(document("base", definition(base)), document("patch", definition(patch)))

    expected = {name: base.get(name, {}) | patch.get(name, {}) for name in base | patch}
    assert merged.body == definition(expected)


@given(trees(scalars | st.none() | st.text(), st.text(max_size=3)), st.booleans(), st.booleans())
def test_any_value_survives_being_saved(spec, as_json, windows):
    if as_json:
        text = json.dumps(body(spec), indent="\t", ensure_ascii=windows)
    else:
        text = yaml.safe_dump(body(spec), default_style='"')
    saved = "\ufeff" + text.replace("\n", "\r\n") if windows else text

    [(_, read)] = parse_file("a.yaml", saved.encode()).documents

    assert canonical(read.body) == canonical(body(spec))


PIECES = [
    *("kind: List\n", "kind: A\n", "items:\n", "metadata: ", "name: ", "apiVersion: v1\n", "- "),
    *("\n", "  ", "---", "...", "&a ", "*a ", "<<: ", "? ", "!!int ", "!!binary ", "1.10", "~"),
    *"[]{}:,\"'|#\t\r\x85\0",
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES)).map("".join).map(str.encode) | st.binary())
def test_any_bytes_give_findings_with_a_place_and_never_an_exception(content):
    for finding in parse_file("a.yaml", content).findings:
        assert (finding.file, finding.line > 0, bool(finding.hint)) == ("a.yaml", True, True)
