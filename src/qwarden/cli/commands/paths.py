"""`qwarden paths`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from qwarden.cli.app import app
from qwarden.cli.options import EveOption, JsonOption, ReportOption
from qwarden.cli.reading import FILES, reads
from qwarden.cli.terminal import print_json, print_table, printable

if TYPE_CHECKING:
    from qwarden.paths.listing import Listing
    from qwarden.pipeline.paths import PathScores
    from qwarden.tables.options import ReadOptions

_MOST_SHOWN = 10
_METHODS = "double-dqn, ddpg, dynamic-ddpg or dqn"

NetworkArgument = Annotated[
    str, typer.Argument(metavar="NETWORK.toml", help="A description, or enterprise or campus.")
]
UpdatesOption = Annotated[
    int | None, typer.Option(metavar="N", help="The length of a training. [default: 10,000]")
]
SeedOption = Annotated[
    int, typer.Option(metavar="N", min=0, max=2**31 - 2**16, help="Random seed.")
]

paths = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(paths, name="paths", help="Find attack paths that sensors miss; learn when to check.")


@paths.command("list")
def list_paths(
    network: NetworkArgument = "enterprise",
    limit: Annotated[int, typer.Option(metavar="N", help="The most paths to list.")] = 200,
    max_length: Annotated[int, typer.Option(metavar="N", help="Connections in a path.")] = 10,
    report: ReportOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the ways to an asset that raise no alarm, and a fix."""
    from qwarden.pipeline.paths import list_paths

    listing = list_paths(network, limit=limit, max_length=max_length, report=report)
    if as_json:
        print_json(listing.to_json())
    else:
        _print_listing(listing)


@paths.command()
def example(
    name: Annotated[str, typer.Argument(help="enterprise or campus.")] = "enterprise",
) -> None:
    """Print a built-in description, to start your own from."""
    from qwarden.paths.description import built_in_description

    print(built_in_description(name), end="")


@paths.command()
def train(
    network: NetworkArgument = "enterprise",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="POLICY", help="Save the policy here.")
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help=f"{_METHODS}.")] = "double-dqn",
    reward: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="fixed, dynamic or regret; else the method's."),
    ] = None,
    updates: UpdatesOption = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Learn, in simulation, when a check is worth its cost."""
    from qwarden.paths.results import HEADINGS
    from qwarden.pipeline.paths import train_policy

    trial = train_policy(network, output, method=method, reward=reward, updates=updates, seed=seed)
    if as_json:
        print_json(trial.to_json())
        return
    policy = trial.policy
    title = f"{policy.method}, after {policy.updates:,} updates on the {policy.reward} reward"
    print_table(HEADINGS, [trial.tally.cells()], title)
    print(f"Means of {len(trial.tally.steps)} runs of new users, under the fixed reward.")
    print(f"Saved to {printable(output)}." if output else "Not saved: give -o POLICY to keep it.")


@paths.command()
def compare(
    network: NetworkArgument = "enterprise",
    experiment: Annotated[
        Literal["methods", "curves", "sweeps"],
        typer.Option(help="Every method; learning curves; or sweeps of the reward's values."),
    ] = "methods",
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"Train only this agent: {_METHODS}. Repeatable."),
    ] = None,
    runs: Annotated[
        int | None,
        typer.Option(metavar="N", help="Runs of each. [default: 11 for methods, else 3]"),
    ] = None,
    updates: UpdatesOption = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Compare ways of deciding when to check, in simulation."""
    from qwarden.pipeline.paths import compare_defenders

    result = compare_defenders(
        network, experiment=experiment, methods=method or (), runs=runs, updates=updates, seed=seed
    )
    if as_json:
        print_json(result.to_json())
    else:
        print_table(*result.table())
        print("Means for a run of 500 users under the fixed reward, with 95% intervals.")


@paths.command()
@reads(*FILES)
def score(
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE",
            help="NETWORK.toml, if any, then captures or Zeek logs. With none, flows are made up.",
        ),
    ] = None,
    policy: Annotated[
        Path | None, typer.Option(metavar="POLICY", help="From `paths train`; else trained now.")
    ] = None,
    patience: Annotated[
        float, typer.Option(metavar="SECONDS", help="The longest pause within one sequence.")
    ] = 900,
    eve: EveOption = None,
    as_json: JsonOption = False,
    *,
    options: "ReadOptions",
) -> None:
    """Raise an incident where a policy would check real traffic."""
    from qwarden.cli.summary import show_despite_damage
    from qwarden.paths.description import BUILT_IN
    from qwarden.pipeline.paths import score_paths

    inputs = list(files or ())
    is_described = inputs and (inputs[0] in BUILT_IN or inputs[0].lower().endswith(".toml"))
    network = inputs.pop(0) if is_described else "enterprise"
    show_despite_damage(
        lambda: score_paths(
            inputs or None, network, policy=policy, patience_s=patience, eve=eve, options=options
        ),
        lambda scores: print_json(scores.to_json()) if as_json else _print_scores(scores),
    )


def _print_listing(listing: "Listing") -> None:
    from qwarden.paths.listing import sensors_see
    from qwarden.paths.sequences import describe_step

    for number, path in enumerate(listing.paths[:_MOST_SHOWN], 1):
        typer.secho(printable(f"Path {number}, to {path.asset}"), bold=True)
        for count, step in enumerate(path.steps, 1):
            typer.echo(printable(f"{count:>3}. {describe_step(step)}"))
            seen = "; ".join(sensors_see(step)) or "nothing"
            typer.secho(printable(f"     sensors see: {seen}"), dim=True)
        typer.echo()
    if left := len(listing.paths[_MOST_SHOWN:]):
        typer.echo(f"... and {left:,} more, which --json and --report list.\n")
    typer.secho(printable(f"{listing.network.name}: {listing.headline}"), bold=True)
    if listing.fix != []:
        typer.echo(listing.fix_headline)
    for remedy in listing.fix or ():
        typer.echo(printable(f"  - {remedy}"))


def _print_scores(scores: "PathScores") -> None:
    from qwarden.cli.summary import print_incidents
    from qwarden.reports.wording import counted

    print_incidents(scores.incidents)
    found = counted(len(scores.incidents), "incident") if scores.incidents else "No incidents"
    read = f"{counted(scores.flows, 'flow')}; {counted(scores.sessions, 'session')}"
    typer.echo(f"{typer.style(found, bold=True)}. {read} of the kinds that hidden paths leave.")
