"""Network descriptions for tests: the paper's with an edit, and small random ones."""

import random

from qwarden.paths.description import built_in_description, parse_network

ENTERPRISE = built_in_description("enterprise")


def edited(*swaps, text=ENTERPRISE):
    for old, new in swaps:
        assert old in text
        text = text.replace(old, new, 1)
    return text


def enterprise(*swaps):
    return parse_network(edited(*swaps), "net.toml")


def monitoring(one, other):
    link = f'between = ["{one}", "{other}"]'
    return link, f"{link}, monitored = true"


def random_network(seed):
    """Two terminals, three servers and an asset, on a line of two firewalls and three switches."""
    rng = random.Random(seed)
    servers = ["a", "b", "c"]
    hosts = ["t1", "t2", *servers]
    pairs = [("s0", "f1"), ("f1", "s1"), ("s1", "f2"), ("f2", "s2"), ("vault", "s2")]
    pairs += [
        (host, rng.choice(["s0", "s0", "s1", "s2"][: 3 + (host in servers)])) for host in hosts
    ]
    lines = []
    for one, other in pairs:
        monitored = str(rng.random() < 0.25).lower()
        lines += ["[[links]]", f"between = {[one, other]}", f"monitored = {monitored}"]
    for target in rng.sample([*servers, "vault", "f1", "f2"], 3):
        lines += ["[[alarms]]", f"to = '{target}'", f"from = {rng.sample(hosts, 3)}"]
    lines += [
        "[[protected]]\ndevice = 'vault'\nservice = 'files'\n[rooms]\nhall = {}\nyard = {}",
        "[services]\nfiles.kind = 'information'\nrdp.kind = 'remote-desktop'",
        "console.kind = 'management'\n[devices]",
        "t1 = { kind = 'terminal', room = 'hall' }\nt2 = { kind = 'terminal', room = 'yard' }",
        "vault = { kind = 'server', services = 'files' }",
        *(f"{name} = {{ kind = 'server', services = 'rdp' }}" for name in servers),
        *(f"s{n}.kind = 'switch'" for n in range(3)),
    ]
    for firewall in "f1", "f2":
        rules = ", ".join(
            f"{{ action = 'allow', from = '{rng.choice(hosts)}', to = '{target}' }}"
            for target in rng.choices([*servers, "vault", "f2"], k=4)
        )
        lines += [f"[devices.{firewall}]", "kind = 'firewall'", "services = 'console'"]
        lines += [f"changed_from = {rng.sample(servers, rng.randint(0, 2))}", f"rules = [{rules}]"]
    return parse_network("\n".join(lines))
