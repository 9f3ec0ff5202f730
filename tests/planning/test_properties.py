"""Promises of the diff, of paths and of the inventory, for any input."""

from hypothesis import given
from hypothesis import strategies as st

from gitopsd.model.fields.paths import dig, format_path, parse_path, with_value
from gitopsd.model.objects import ObjectId
from gitopsd.planning import inventory
from gitopsd.planning.fields.content import live_digest
from gitopsd.planning.fields.diff import differences, field_changes
from gitopsd.planning.inventory import Entry, Revision

keys = st.sampled_from(["a", "b", "name", "a.b/c", "__private", "0"])
scalars = st.sampled_from([0, 1, 2, True, False, "", "1", "a", "b", "🙂"])
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)
maps = st.recursive(scalars, lambda inner: st.dictionaries(keys, inner, min_size=1), max_leaves=8)


def body(spec, **metadata):
    return {
        "apiVersion": "v1",
        "kind": "Thing",
        "metadata": {"name": "x", **metadata},
        "spec": spec,
    }


@given(values, values)
def test_the_diff_is_empty_exactly_when_the_digests_agree(one, other):
    """Either way round, a mismatch would hide drift or report it for ever."""
    before, after = body(one), body(other)

    assert bool(differences(before, after)) == (live_digest(before) != live_digest(after))


@given(values)
def test_what_the_server_keeps_for_itself_is_no_difference(spec):
    touched = body(spec, resourceVersion="7", generation=2, managedFields=[{}]) | {"status": spec}

    assert differences(body(spec), touched) == []


@given(maps, maps)
def test_each_difference_quotes_both_versions_at_its_path(one, other):
    before, after = body(one), body(other)

    for found in differences(before, after):
        assert (dig(before, *found.path), dig(after, *found.path)) == (found.before, found.after)


@given(st.lists(scalars, max_size=6, unique_by=repr), st.integers(0, 6))
def test_an_inserted_item_is_one_difference(items, at):
    longer = [*items[:at], "new", *items[at:]]

    found = differences(body(items), body(longer))

    assert [(d.before, d.after) for d in found] == [(None, "new")]


@given(maps, maps)
def test_ignoring_every_difference_leaves_none(one, other):
    paths = [found.path for found in differences(body(one), body(other))]

    assert differences(body(one), body(other), paths) == []


@given(*[st.dictionaries(keys, st.sampled_from(["aHVudGVyMg==", "c3dvcmRmaXNo"]))] * 2)
def test_a_secrets_diff_names_its_keys_and_none_of_its_values(one, other):
    before, after = ({"metadata": {}, "data": data} for data in (one, other))

    changes = field_changes(ObjectId("", "Secret", "n", "s"), differences(before, after))

    assert len(changes) == sum(one.get(key) != other.get(key) for key in one | other)
    assert not any(value in repr(changes) for value in (*one.values(), *other.values()))


@given(st.text(), st.lists(st.text() | st.integers(0, 99), max_size=4))
def test_a_printed_path_reads_back(first, rest):
    assert parse_path(format_path((first, *rest))) == (first, *rest)


@given(maps, st.lists(keys, min_size=1, max_size=3), scalars)
def test_setting_a_path_is_seen_there_and_changes_no_input(spec, steps, value):
    original, path = body(spec), ("spec", *steps)
    copy = repr(original)

    assert dig(with_value(original, path, value), *path) == value
    assert repr(original) == copy


@given(
    st.dictionaries(
        st.builds(ObjectId, st.just("apps"), keys, keys, st.text()),
        st.builds(
            Entry,
            st.sampled_from(["apps/v1", "apps/v2"]),
            st.builds(Revision, keys, st.text()),
            keys,
            keys,
            st.sampled_from(["owned", "watched", "leaving", "leaving-in-bulk"]),
        ),
    )
)
def test_an_inventory_reads_back_whole(entries):
    assert inventory.decode(inventory.encode(entries, "uid")) == entries
