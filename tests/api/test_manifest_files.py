"""`boxctl plan -f` reads the YAML that kubectl reads."""

import io
import json

import pytest

from boxwright.client import manifests
from boxwright.client.errors import BadRequest
from tests.rig.cluster import Rejected

BOX = """\
apiVersion: boxwright.io/v1alpha1
kind: Box
metadata: {name: db}
spec:
  host: "lab"
  size:
    cores: 2
"""


def read(text):
    return manifests.read("box.yaml", io.BytesIO(text.encode()), "default")


def by_kubectl(cluster, text):
    return json.loads(cluster.kubectl("create", "--dry-run=client", "-ojson", "-f", "-", stdin=text))


def test_tabs_before_comments_and_values_and_at_the_ends_of_lines(cluster):
    for text in (BOX.replace("\n", "\t# why\n"), BOX.replace(": ", ":\t").replace("\n", "\t\n")):
        assert [box.spec for box in read(text)] == [by_kubectl(cluster, text)["spec"]]


def test_a_tab_that_indents_is_refused_by_both(cluster):
    text = BOX.replace("    cores", "\tcores")
    with pytest.raises(Rejected, match="line 7"):
        by_kubectl(cluster, text)
    with pytest.raises(BadRequest, match="line 7"):
        read(text)


@pytest.mark.parametrize("text", ["[" * 200_000, "- " * 200_000, "a: \0"], ids=["flow", "block", "binary"])
def test_what_is_no_manifest_is_an_error_and_no_crash(text):
    with pytest.raises(BadRequest, match=r"box\.yaml cannot be read"):
        read(text)
