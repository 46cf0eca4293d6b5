import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.networks import ENTERPRISE, edited, enterprise

from qwarden.errors import QwardenError
from qwarden.paths.description import load_network, parse_network
from qwarden.paths.network import Endpoint, Link
from qwarden.paths.search import find_paths


def test_the_default_is_the_papers_network():
    network = load_network()
    assert len(network.devices) == 10
    assert network.monitored == {Link("Terminal-1", "Firewall"), Link("Terminal-2", "Switch-2")}
    assert network.protected == (Endpoint("Server-1", "security-information"),)
    assert list(network.seats) == ["Terminal-1", "Terminal-2"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"Switch-1", "Server-3"', '"Switch-1", "Sever-3"', "links[5].between[2]: there is no"),
        ('"Switch-1", "Server-3"', '"Server-2", "Switch-1"', "linked already"),
        ('"Switch-1", "Server-3"', '"Switch-1"', "must name two different devices"),
        ("monitored = true", "monitord = true", "unknown key; did you mean 'monitored'?"),
        ("monitored = true", 'monitored = "no"', "must be true or false, not 'no'"),
        ('"IPS"] }', '"IPS"], out_of_band = true }', "one end must be a firewall"),
        ("ports = [445]", "ports = [44500000]", "a port is between 1 and 65535"),
        ("ports = [445]", "ports = [true]", "must be a whole number"),
        ('kind = "sensor"', 'kind = "Sensor"', "did you mean 'sensor'?"),
        ('kind = "sensor"', 'kidn = "sensor"', "unknown key; did you mean 'kind'?"),
        ('room = "Management office"', 'room = "Attic"', "there is no room 'Attic'"),
        ('"10.0.2.23"', '"10.0.2.230.1"', "neither an address nor a range"),
        ('"10.0.2.23"', '"10.0.2.22"', "belongs to Server-2 already"),
        ('uplink = "Firewall"', 'uplink = "Switch-2"', "Switch-1 has no link to Switch-2"),
        ('from = "Terminal-1"', 'from = "Desk-*"', "rules[1].from: there is no device 'Desk-*'"),
        ('action = "allow"', 'action = "permit"', "choose from allow, deny"),
        ('changed_from = ["Server-4"]', 'changed_from = ["IPS"]', "neither a terminal nor"),
        ('device = "Server-1"', 'device = "Terminal-1"', "anyone can sit at Terminal-1"),
        ('service = "security-information"', 'service = "web"', "no service on Server-1"),
        ('to = "Server-1"', "to = []", "is empty"),
        ("[[alarms]]", "[[alarm]]", "did you mean 'alarms'?"),
        ("[devices.IPS]", "[devices.IPS", "not valid TOML"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, complaint):
    line = ENTERPRISE[: ENTERPRISE.index(old)].count("\n") + 1
    with pytest.raises(QwardenError, match=rf"^net\.toml.*line {line}\b") as caught:
        enterprise((old, new))
    assert complaint in str(caught.value)


@pytest.mark.parametrize(
    ("old", "complaint"),
    [
        ('    { between = ["Switch-1", "Server-1"] },\n', "devices.Server-1: no link leads"),
        ('room = "Business office"\n', "devices.Terminal-1.room: is missing"),
        ('services = ["management"]\n', "offers no service of the kind 'management'"),
        ('[[protected]]\ndevice = "Server-1"\nservice = "security-information"', "nothing is prot"),
    ],
)
def test_an_omission_that_would_hide_paths_is_refused(old, complaint):
    with pytest.raises(QwardenError, match=complaint):
        enterprise((old, ""))


def test_wildcards_stand_for_the_names_that_they_match():
    assert enterprise(('to = ["Server-2", "Server-3"]', 'to = "Server-[23]"')) == enterprise()


def test_a_file_saved_on_windows_or_compressed_reads_the_same(tmp_path):
    file = tmp_path / "net.toml"
    for content in (
        ENTERPRISE.replace("\n", "\r\n").encode("utf-8-sig"),
        gzip.compress(ENTERPRISE.encode()),
    ):
        file.write_bytes(content)
        assert load_network(file) == load_network()


def test_another_encoding_is_named(tmp_path):
    (file := tmp_path / "net.toml").write_text(edited(("Enterprise", "Société")), "cp1252")
    with pytest.raises(QwardenError, match="line 2: not UTF-8"):
        load_network(file)


def test_too_many_devices_are_refused():
    extra = "".join(f'[devices.d{n}]\nkind = "sensor"\n' for n in range(991))
    with pytest.raises(QwardenError, match="1,001 devices, and the limit is 1,000"):
        parse_network(ENTERPRISE + extra)


LINES = ENTERPRISE.split("\n")
VALUES = ["1", "[]", "{}", '""', '"*"', "[[1]]", "[{}]", "1979-05-27", '"Firewall"', "false"]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.integers(0, len(LINES) - 1), st.sampled_from(VALUES))
def test_any_wrong_value_gives_a_message_or_a_network(line, value):
    key = LINES[line].partition("=")[0]
    text = "\n".join([*LINES[:line], f"{key} = {value}" * ("=" in LINES[line]), *LINES[line + 1 :]])
    try:
        outcome = find_paths(parse_network(text, "net.toml")).cut or "net.toml"
    except QwardenError as error:
        outcome = str(error)
    assert outcome.startswith("net.toml")
