"""Putting sections, scripts and styles into one file."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from telemend import __version__
from telemend.data.events import Events
from telemend.report import comparison, detection, filling, findings, fusion, imputation, repair, surprises, words
from telemend.support.errors import InputError
from telemend.support.files import PathLike, atomic
from telemend.tasks.detection import Detection
from telemend.tasks.fusion.result import Fused
from telemend.tasks.sessions.result import Surprises
from telemend.tasks.table.findings import Findings
from telemend.tasks.table.imputation import Imputation

Result = (
    Detection | Findings | Fused | Surprises | Imputation | filling.Filled | repair.Repaired | comparison.Comparison
)
SCRIPTS = ("plot.js", "panels.js", "comparison.js", "accuracy.js", "figures.js", "fusion.js", "page.js")


def write(path: PathLike, *results: Result, title: str | None = None) -> None:
    """Write one HTML file that needs no network, with a section for each result.

    Args:
        path: Where to write. An existing file is replaced only once the new one is whole.
        results: What `Detector.detect` or `Filler.fill` returned, or a `Comparison`.
        title: The page's heading.
    """
    if not results:
        raise InputError("a report needs at least one result; pass a detection, a filling or a Comparison")
    with atomic(path) as scratch:
        page = _render([_section(result) for result in results], title or "telemend report")
        scratch.write_bytes(page.encode(errors="replace"))


def _section(result: Result) -> dict[str, Any]:
    if isinstance(result, Detection):
        return detection.section(result)
    if isinstance(result, Fused):
        return fusion.section(result)
    if isinstance(result, Findings):
        return findings.section(result)
    if isinstance(result, Surprises):
        return surprises.section(result)
    if isinstance(result, Imputation):
        return imputation.section(result)
    if isinstance(result, comparison.Comparison):
        return comparison.section(result)
    if isinstance(getattr(result, "data", None), Events) and isinstance(result, repair.Repaired):
        return repair.section(result)
    if isinstance(result, filling.Filled):
        return filling.section(result)
    raise InputError(f"a report cannot show a {type(result).__name__}; pass a detection, a filling or a Comparison")


def _render(sections: list[dict[str, Any]], title: str) -> str:
    templates = Environment(
        loader=PackageLoader("telemend.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"allow_nan": False, "separators": (",", ":")}
    templates.filters.update(number=words.number, percent=words.percent, finding=words.finding, share_of=words.share_of)
    scripts = [_read("plotly", "package_data/plotly.min.js"), "\n".join(map(_asset, SCRIPTS))]
    return templates.get_template("page.html").render(
        title=title,
        version=__version__,
        sections=sections,
        style=_asset("page.css"),
        scripts=scripts,
        hashes=[b64encode(sha256(script.encode()).digest()).decode() for script in scripts],
    )


def _asset(name: str) -> str:
    return _read("telemend.report", f"assets/{name}")


def _read(package: str, name: str) -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8")
