"""Hidden attack sequences: DDPG against Stable-Baselines3's, and listing large networks."""

import json
import sys
import sysconfig
import time
from dataclasses import replace

from benchmarks import harness

PEER_UPDATES = 400


def our_speed(streams: int) -> tuple[float, float]:
    """Steps a second over a default training: with its compilation, and after it."""
    from qwarden.paths.agents import DdpgAgent
    from qwarden.paths.behaviour import load_behaviour
    from qwarden.paths.simulation import FIXED
    from qwarden.paths.training import train

    behaviour, began = load_behaviour(), time.perf_counter()
    rounds = train(behaviour, replace(DdpgAgent(), streams=streams), FIXED, seed=0)
    (first_at, first), *_, (last_at, last) = ((time.perf_counter(), r.steps) for r in rounds)
    return last / (last_at - began), (last - first) / (last_at - first_at)


def peer_speed(streams: int, batch: int, window: int, threads: int) -> float:
    """The same environment, networks, batch and updates a step, timed after a warm-up."""
    import torch
    from stable_baselines3 import DDPG
    from stable_baselines3.common.noise import NormalActionNoise
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, FlattenExtractor
    from stable_baselines3.common.vec_env import DummyVecEnv
    from stable_baselines3.td3.policies import TD3Policy

    from qwarden.paths.environment import HiddenSequences

    class Gru(BaseFeaturesExtractor):
        def __init__(self, space):
            super().__init__(space, 32)
            self.gru = torch.nn.GRU(space.shape[1], 32, batch_first=True)

        def forward(self, windows):
            return self.gru(windows)[1][0]

    class RecurrentActor(TD3Policy):
        def make_critic(self, features_extractor=None):
            return super().make_critic(FlattenExtractor(self.observation_space))

    torch.set_num_threads(threads)
    model = DDPG(
        RecurrentActor,
        DummyVecEnv([lambda: HiddenSequences(history=window, continuous=True)] * streams),
        batch_size=batch,
        learning_starts=0,
        tau=0.01,
        action_noise=NormalActionNoise(torch.zeros(1).numpy(), torch.full([1], 0.6).numpy()),
        policy_kwargs={"net_arch": [48, 48], "features_extractor_class": Gru},
    )
    model.learn(50 * streams)
    began = time.perf_counter()
    model.learn(PEER_UPDATES * streams, reset_num_timesteps=False)
    return PEER_UPDATES * streams / (time.perf_counter() - began)


def generated_network(departments: int) -> str:
    """Twenty devices a department. Its terminals may use its own servers, and the next one's."""
    devices, links, rules, protected = [], [], [], []
    for d in range(departments):
        for n in range(12):
            devices.append(f'pc-{d}-{n} = {{ kind = "terminal", room = "office-{d}" }}')
            links.append(f'{{ between = ["pc-{d}-{n}", "access-{d}"] }}')
        for n in range(6 if d else 3):
            services = '["web", "rdp"]' if n else '"files"'
            devices.append(f'server-{d}-{n} = {{ kind = "server", services = {services} }}')
            links.append(f'{{ between = ["server-{d}-{n}", "rack-{d}"] }}')
        devices.append(f'access-{d} = {{ kind = "switch" }}')
        devices.append(f'rack-{d} = {{ kind = "switch", uplink = "core" }}')
        links.append(f'{{ between = ["access-{d}", "core"], monitored = true }}')
        links.append(f'{{ between = ["rack-{d}", "core"] }}')
        for owner in d, (d + 1) % departments:
            servers = f'"server-{owner}-[1-9]"'
            rules.append(f'{{ action = "allow", from = "pc-{d}-*", to = {servers} }}')
        rules.append(f'{{ action = "allow", from = "server-{d}-1", to = "server-{d}-0" }}')
        protected.append(f'{{ device = "server-{d}-0", service = "files" }}')
    rooms = "\n".join(f"office-{d} = {{}}" for d in range(departments))
    newline = "\n"
    return f"""
links = [{", ".join(links)}, {{ between = ["admin", "jump"], monitored = true }},
    {{ between = ["jump", "core"], out_of_band = true }}, {{ between = ["jump", "access-0"] }}]
protected = [{", ".join(protected)}]
alarms = [{{ services = "files" }}]
[rooms]
{rooms}
[services]
web = {{ kind = "information" }}
files = {{ kind = "information" }}
rdp = {{ kind = "remote-desktop" }}
console = {{ kind = "management" }}
[devices]
admin = {{ kind = "terminal", room = "office-0" }}
jump = {{ kind = "server", services = "rdp" }}
{newline.join(devices)}
[devices.core]
kind = "firewall"
services = "console"
changed_from = "jump"
rules = [{", ".join(rules)}]
"""


def training_rows():
    import jax

    from qwarden.paths.agents import DdpgAgent
    from qwarden.paths.training import WINDOW

    jax.config.update("jax_enable_compilation_cache", False)
    agent = DdpgAgent()
    for streams in agent.streams, 1:
        whole, warm = our_speed(streams)
        command = harness.peer_python(), "-m", __spec__.name, sysconfig.get_path("purelib")
        peer = max(
            float(harness.run(*command, streams, agent.batch, WINDOW, threads).output)
            for threads in (1, 2)
        )
        ratios = f"{warm / peer:.1f}x", f"{whole / peer:.1f}x"
        yield streams, f"{warm:,.0f}", f"{peer:,.0f}", *ratios


def listing_rows():
    harness.SCRATCH.mkdir(parents=True, exist_ok=True)
    for departments in 10, 50:
        file = harness.SCRATCH / f"network-{departments}.toml"
        file.write_text(generated_network(departments))
        run = harness.run(harness.QWARDEN, "paths", "list", file, "--json")
        found = json.loads(run.output)
        sizes = found["devices"], len(found["paths"]), len(found["fix"])
        yield *sizes, f"{run.seconds:.1f} s", f"{run.peak_mib:.0f} MiB"


if __name__ == "__main__" and len(sys.argv) > 1:  # in the peers' interpreter
    import site

    site.addsitedir(sys.argv[1])  # for qwarden's environment; the peer's own packages come first
    print(peer_speed(*map(int, sys.argv[2:])))
elif __name__ == "__main__":
    header = ["Environments", "qwarden DDPG, steps/s", "Stable-Baselines3 DDPG, steps/s"]
    harness.print_table([*header, "Ratio", "Ratio, counting our compilation"], training_rows())
    harness.print_table(["Devices", "Paths listed", "Fix", "Time", "Memory"], listing_rows())
