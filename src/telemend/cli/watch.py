"""The command watch."""

import sys
import warnings
from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from telemend.cli import terminal
from telemend.cli.options import Alarming, Learning, Load, Reading, option, pairs
from telemend.cli.steps import REQUEST, Work, blaming, new_task, reading_options, settings
from telemend.support.errors import InputError
from telemend.support.run import seconds

if TYPE_CHECKING:
    from telemend.live.outputs import Outputs
    from telemend.live.source import Health, Source


@dataclass(frozen=True)
class Following:
    checkpoint: Annotated[Path | None, option("Following", "To go on from after a restart.", metavar="FOLDER")] = None
    once: Annotated[bool, option("Following", "Stop at the end of what is there now.", "--once")] = False
    from_end: Annotated[bool, option("Following", "Judge only what a file gains from now.", "--from-end")] = False
    delay: Annotated[str | None, option("Following", "For late data. Default: 10s; 1s for lines.", metavar="SPAN")] = (
        None
    )
    history: Annotated[str, option("Following", "How much to learn from. Default: 7d.", metavar="SPAN")] = "7d"
    warm_up: Annotated[int | None, option("Following", "The fewest rows to learn from.", metavar="ROWS")] = None
    refit: Annotated[str | None, option("Following", "How often, or never. Default: 1d.", metavar="SPAN")] = None


@dataclass(frozen=True)
class Telling:
    out: Annotated[Path | None, option("Outputs", "Each row's score.", "--out", "-o", metavar="OUT.jsonl")] = None
    listen: Annotated[str | None, option("Outputs", "Serve /metrics; on loopback.", metavar="[HOST:]PORT")] = None
    alertmanager: Annotated[str | None, option("Outputs", "Send incidents there.", metavar="URL")] = None
    alert_label: Annotated[list[str] | None, option("Outputs", "For every alert.", metavar="NAME=VALUE")] = None


def watch(
    source: Annotated[str, typer.Argument(help="A Prometheus URL, a file, or - for standard input.")],
    *,
    train: Annotated[
        list[str] | None, option(None, "Data to learn from, or a range such as -8d..-1d.", metavar="FILE")
    ] = None,
    load: Load = None,
    following: Following,
    telling: Telling,
    alarming: Alarming,
    learning: Learning,
    reading: Reading,
) -> None:
    """Follow a source, and print incidents as JSON Lines as they open and close. Without a model, it learns one."""
    from telemend.formats.prometheus.endpoint import is_url
    from telemend.live.checkpoint import Checkpoint
    from telemend.live.learner import Learner
    from telemend.live.source import Health
    from telemend.live.watcher import Watcher
    from telemend.live.window import Window
    from telemend.tasks.budget import Budget

    work, health, chosen = Work(reading, None, telling.out), Health(terminal.say), settings(learning, alarming)
    work.server = source if is_url(source) else None
    work.protect(*(str(own) for own in (source, reading.token_file, *(train or ())) if own and not is_url(own)))
    loaded = work.load("detect", load, train, chosen) if load else None
    blank = loaded.clone() if loaded else new_task("detect", learning, alarming)
    Budget.parse(blank.false_alarms)
    if loaded and loaded.shape_ == "series" and work.server and not reading.step and loaded.codec_.cadence.real:
        reading = replace(reading, step=f"{round(loaded.codec_.cadence.step * 1000)}ms")

    def trained() -> Any:
        with blaming(data := work.read_training(train or [], reading.shape)):
            return blank.fit(data)

    followed, name = _source(source, reading, following, health)
    refit, types = following.refit or ("never" if load or train else "1d"), pairs(reading.types, "--type")
    every = None if refit == "never" else seconds(refit)
    learner = Learner(Window(seconds(following.history), types), health, every, following.warm_up)
    given = (lambda: loaded) if loaded else trained if train else None
    signature = _digest(
        chosen, load and load.expanduser().read_bytes(), [own for own in train or () if not is_url(own)]
    )
    checkpoint = Checkpoint(following.checkpoint, _digest(name, reading.by)) if following.checkpoint else None
    _warn_once()
    Watcher(followed, learner, _outputs(telling, health), health, blank, given, signature, checkpoint, types).run()


def _warn_once() -> None:
    """What is said of one batch would be said of every one."""
    say = lru_cache(1000)(terminal.say)
    warnings.showwarning = lambda message, *_: say(f"warning: {message}", "yellow")


def _source(source: str, reading: Reading, following: Following, health: "Health") -> tuple["Source", object]:
    """The source, and what tells it from any other."""
    from telemend.formats.content import is_plain
    from telemend.formats.options import Options
    from telemend.formats.prometheus.endpoint import is_url
    from telemend.formats.prometheus.reading import Request, server_url
    from telemend.live.files import FileLines
    from telemend.live.lines import InputLines
    from telemend.live.polling import ServerSource
    from telemend.live.text import TextSource

    given: dict[str, Any] = reading_options(reading) | {"by": [reading.by] if reading.by else []}
    request = Request(**{name: given.pop(name) for name in REQUEST})
    options, delay = Options(**given), seconds(following.delay or (10 if is_url(source) else 1))
    if server_url(source, request):
        server = ServerSource(source, request, options, health, delay, seconds(following.history), following.once)
        return server, (server.name, sorted(map(str, server.server.queries)))
    if source == "-":
        return TextSource(InputLines(sys.stdin.fileno(), health, delay), options, following.from_end), source
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"{source.rpartition('@')[2]}: there is no such file; name one, a URL, or - for a pipe")
    with path.open("rb") as file:
        is_binary = file.read(4).startswith((b"PAR1", b"\x93NUM", b"\xff\xfe", b"\xfe\xff"))
    if is_binary or not is_plain(path):
        raise InputError(f"{source}: only plain text in UTF-8 can be followed; use `telemend detect`")
    lines = FileLines(path, health, delay, following.once, goes_on=bool(following.checkpoint))
    return TextSource(lines, options, following.from_end), str(path.absolute())


def _outputs(telling: Telling, health: "Health") -> "Outputs":
    from telemend.formats.prometheus.endpoint import Endpoint
    from telemend.live.alerts import Alertmanager
    from telemend.live.exposition import Exposition
    from telemend.live.outputs import Outputs

    if telling.out and telling.out.suffix not in (".jsonl", ".ndjson"):
        raise InputError(f"{telling.out}: scores are added a line at a time; give a name that ends in .jsonl")
    outputs = Outputs(sys.stdout, telling.out and telling.out.expanduser())
    if telling.alertmanager:
        endpoint = Endpoint(telling.alertmanager, "Alertmanager", timeout=10)
        outputs.alerts = Alertmanager(endpoint, pairs(telling.alert_label, "--alert-label"), health)
    if telling.listen:
        outputs.exposition = Exposition(telling.listen, health)
        terminal.say(f"serving {outputs.exposition.url}")
    return outputs


def _digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()
