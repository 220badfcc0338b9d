"""What columns are commonly called, and finding the one that a user means."""

import re
from collections.abc import Collection, Iterable, Sequence

from telemend.support.errors import InputError, unknown


def words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


TIME = words("timestamp time datetime ts date eventtime timeutc epoch unixtime t zeit datum day")
ENTITY = words(
    "host hostname hostid instance instanceid server servername serverid node nodename nodeid machine machineid entity "
    "entityid computer vm vmid pod podname container containername device deviceid interface mountpoint service"
)
PART = words("cpu core gpu index id rank worker shard partition")
METRIC = words("metric metricname field variable series kpi kpiid measure measurename counter sensor measurement name")
VALUE = words("value metricvalue val reading measurevalue")
LABEL = words("label isanomaly anomaly normalattack attflag isattack attack anomalous isoutlier labels")
EVENT = words("event eventname eventtype syscall syscallname systemcall tracepoint")
EVENTS = words("events eventids eventsequence sequence syscalls calls")  # as lists
SESSION = words("id sessionid session blockid sequenceid seqid traceid name file")
THREAD = words("tid threadid vtid thread")
STREAM = (*words("stream streamid cpu cpuid core"), *THREAD, *words("pid processid sequence session sessionid blockid"))


def bare(name: str) -> str:
    """A name without its case, punctuation, bracketed unit or nesting: `Tags.Host_Name` is `hostname`."""
    return re.sub(r"[(\[].*|[\W_]", "", name.rpartition(".")[2].casefold())


def called(columns: Iterable[str], usual: Sequence[str]) -> list[str]:
    """The columns that have one of the usual names, likeliest first."""
    return sorted((name for name in columns if bare(name) in usual), key=lambda name: usual.index(bare(name)))


def unit_in(name: str) -> str | None:
    """The unit of a time column that is called like `ts_ns` or `Time (ms)`."""
    found = re.fullmatch(r"(?:ts|t|time|timestamp)[\W_]+(ns|us|ms|s)(?:ec)?\W*", name.casefold())
    return found[1] if found else None


def is_time(name: str) -> bool:
    return bare(name) in TIME or unit_in(name) is not None


def is_identifier(name: str) -> bool:
    """Whether even numbers in a column of this name are names. A `service` may be a time, and a `node` a count."""
    return bare(name) in ENTITY and "." not in name and bare(name).endswith(("id", "name", "host", "entity"))


def match(name: str, columns: Collection[str]) -> str | None:
    """The column of that name, or else the only one that differs from it by case or padding."""
    if name in columns:
        return name
    alike = [column for column in columns if column.strip().casefold() == name.strip().casefold()]
    return alike[0] if len(alike) == 1 else None


def split(by: Iterable[str], columns: Collection[str]) -> list[str]:
    """`host,device` means two columns, unless one is called so."""
    return [part for name in by for part in ([name] if match(name, columns) else name.split(","))]


def require(name: str, columns: Collection[str], path: str) -> str:
    found = match(name, columns)
    if found is None:
        raise InputError(f"{path}: {unknown('column', name, columns)}")
    return found
