"""docs/findings.md lists each code of the source once."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
CODE = r"[a-z]+/[a-z0-9-]+"
# Media types, API versions, images and package variants have the shape of a code.
LOOKALIKES = re.compile(r"(application|image|networking|rocm|text)/.*|.*/v\d|nvidia/gpu-operator")


def test_the_page_has_one_line_for_each_code_in_the_source():
    trees = (ast.parse(file.read_bytes()) for file in (ROOT / "gitopsd").rglob("*.py"))
    texts = {n.value for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Constant)}
    shaped = (text for text in texts if isinstance(text, str) and re.fullmatch(CODE, text))
    codes = {code for code in shaped if not LOOKALIKES.fullmatch(code)}
    page = (ROOT / "docs" / "findings.md").read_text(encoding="utf-8")

    listed = re.findall(rf"^\| `({CODE})` \| \S.* \|$", page, re.MULTILINE)

    assert set(listed) == codes
    assert len(listed) == len(codes)
