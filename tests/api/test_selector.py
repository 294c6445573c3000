"""--host-selector means what it means to the API server."""

import pytest

from boxwright.controller.selector import HostSelector

LABELS = [{}, {"site": "a"}, {"site": "b", "example.com/tier": "1"}, {"site": ""}, {"example.com/tier": "2"}]
SELECTORS = [
    *("", "site", "!site", "site=a", "site==a", "site = a", "site=", "site!=a", "site!="),
    *("site in (a, b)", "site notin (a,b)", "site in (b,a),example.com/tier!=1", "site, !example.com/tier"),
]


def test_it_selects_the_hosts_that_the_api_server_does(idle_world):
    cluster = idle_world.cluster
    hosts = {idle_world.host(docker={"url": "unix:///nonexistent"}): labels for labels in LABELS}
    for name, labels in hosts.items():
        cluster.patch("boxhosts", "", name, {"metadata": {"labels": labels}})
    for text in SELECTORS:
        theirs = {host["metadata"]["name"] for host in cluster.get("boxhosts", labelSelector=text)["items"]}
        ours = {name for name, labels in hosts.items() if HostSelector(text).matches(labels)}
        assert ours == theirs & set(hosts), text


@pytest.mark.parametrize("text", ["=a", "site=a,", "site in a", "site in ()", "site a", "site=a b", "site>1"])
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="label selector"):
        HostSelector(text)


def test_replicas_meet_on_one_lease_however_they_spell_it_and_whatever_their_release():
    names = {HostSelector(text).lease_name for text in ("site=a,x", " x , site==a", "site in (a),x")}
    assert (names, HostSelector().lease_name) == ({"boxwright-b68e6fe88c"}, "boxwright")
    assert HostSelector("site!=a,x").lease_name not in names
