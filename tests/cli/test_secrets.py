"""A Secret's values show in no output, however the Secret is mistyped."""

import base64

import pytest

from tests.support import inputs

VALUE = "hunter2xyz"
ENCODED = base64.b64encode(VALUE.encode()).decode()
SOUND = f"""\
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: web
stringData:
  password: {VALUE}
"""
HEAD = SOUND.partition("stringData")[0]


def with_metadata(text):
    return SOUND.replace("  name: db", f"  name: db\n  {text}")


MISTAKES = {
    **{
        version: SOUND.replace("v1", version)
        for version in ("core/v1", "v1/core", "apps/v1", "k8s.io/v1", "kubernetes.io/v1")
    },
    **{kind: SOUND.replace("Secret", kind) for kind in ("secret", "Secrets", "Secert")},
    "data under a wrong group": f"{HEAD.replace('v1', 'core/v1')}data: {{a: {ENCODED}}}",
    "no space in a flow map": f"{HEAD}stringData: {{password:{VALUE}}}",
    "no space, and a map": f"{HEAD}stringData: {{password={VALUE}: {{a: b}}}}",
    "a comma in a value": f"{HEAD}stringData: {{empty: , a: x,{VALUE}}}",
    "a key twice": f"{HEAD}stringData:\n  {VALUE}!: a\n  {VALUE}!: b",
    "a lost indent": f"{HEAD}stringData:\n  file: |\n    a: b\n{VALUE}: c",
    "an invalid label": with_metadata(f"labels: {{copy: '{VALUE}!'}}"),
}
REPEATS = {
    "a label": with_metadata(f"labels: {{copy: {VALUE}}}"),
    "a URL": with_metadata(f"annotations: {{url: 'postgres://app:{VALUE}@db'}}"),
    "base64": with_metadata(f"annotations: {{copy: {ENCODED}}}"),
    "an alias": f"{HEAD}  annotations: {{copy: &it {VALUE}}}\nstringData: {{password: *it}}",
    "an earlier manifest": with_metadata(
        f"""annotations: {{original: '{{"data": {{"password": "{ENCODED}"}}}}'}}"""
    ).replace(f"password: {VALUE}", "password: rotated"),
}


def everything_printed(cli, tmp_path, text):
    """Also as the change that brings it, and as the one that mends it."""
    for name, content in (("given", text), ("sound", SOUND)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "secret.yaml").write_text(content)
    given, sound = tmp_path / "given", tmp_path / "sound"
    commands = [
        ("render", given),
        ("plan", given, "--base", sound),
        ("plan", sound, "--base", given),
    ]
    results = [cli(*command, "-o", "json", code=None) for command in commands]
    printed = "".join(result.out + result.err for result in results)
    assert VALUE not in printed
    assert ENCODED not in printed
    return results


@pytest.mark.parametrize("text", MISTAKES.values(), ids=MISTAKES)
def test_a_mistyped_secret_is_an_error_at_its_line_and_shows_no_value(cli, tmp_path, text):
    rendered, *_ = everything_printed(cli, tmp_path, text)
    assert rendered.code == 2
    assert all(found["line"] for found in rendered.json["findings"])


@pytest.mark.parametrize("text", REPEATS.values(), ids=REPEATS)
def test_a_value_that_the_secret_repeats_is_masked_there_too(cli, tmp_path, text):
    rendered, planned, _ = everything_printed(cli, tmp_path, text)
    assert (rendered.code, planned.code) == (0, 1)


def test_part_of_a_value_that_yaml_reads_as_a_number_is_not_quoted(cli, tmp_path):
    (tmp_path / "secret.yaml").write_text(f"{HEAD}stringData: {{0755: a}}")
    result = cli("validate", tmp_path, "-o", "json")
    assert result.codes == ["intent/respelled-key"]
    assert "0755" not in result.out
    assert "493" not in result.json["findings"][0]["message"]


def test_the_error_names_the_right_version(cli):
    assert "apiVersion v1" in cli("render", inputs.path("secret-core-v1"), code=2).err


def test_other_annotations_and_custom_resources_named_secret_show(cli, tmp_path):
    custom = HEAD.replace("v1", "vault.example.com/v1") + "spec: {path: team/db}"
    (tmp_path / "a.yaml").write_text(f"{with_metadata('annotations: {team: ml}')}---\n{custom}")
    shown = cli("render", tmp_path).out
    assert "team: ml" in shown
    assert "path: team/db" in shown


def test_a_key_with_an_empty_value_is_no_mistake(cli, tmp_path):
    (tmp_path / "a.yaml").write_text(f"{HEAD}stringData: {{a: , 'b' : }}\ndata:\n  c:\n")
    assert cli("render", tmp_path, "-o", "json").json["items"][0]["data"].keys() == {"a", "b", "c"}
