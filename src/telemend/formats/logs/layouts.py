"""The headers that log lines start with. What follows a header is the message, and its named groups are columns."""

from typing import NamedTuple

import polars as pl

SPARK = "Spark log"  # which writes the year first, in two digits
MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_CLOCK = r"[0-9]{1,2}:[0-9]{2}:[0-9]{2}(?:[.,:][0-9]+)?"
_ZONE = r"(?:Z| ?[+-][0-9]{2}:?[0-9]{2}|[+-][0-9]{2}| (?:UTC|GMT))?"
_ISO = rf"[0-9]{{4}}[-/.][0-9]{{2}}[-/.][0-9]{{2}}[T ]{_CLOCK}{_ZONE}"
_BSD = rf"{MONTH} +[0-9]{{1,2}} (?:[0-9]{{4}} )?{_CLOCK}"
_STAMP = (
    rf"(?<time>{_ISO}|[0-9]{{1,2}}[-/.](?:[0-9]{{1,2}}|{MONTH})[-/.][0-9]{{2,4}}[ :]{_CLOCK}(?: [AP]M)?{_ZONE}"
    rf"|(?:[A-Z][a-z]{{2}} )?{_BSD}(?: [0-9]{{4}})?|{_CLOCK})"
)
_LEVELS = "TRACE DEBUG INFO NOTICE WARNING WARN ERROR ERR SEVERE CRITICAL CRIT ALERT FATAL EMERG PANIC FINE LOG"
_LEVEL = "(?<level>" + "|".join(form(word) for word in _LEVELS.split() for form in (str, str.title, str.lower)) + ")"
_GAP = r"(?:,? +(?:[-|:]+ +)?|\t|\|)"
_THREAD = r"\[ *(?<thread>(?:[^\[\]]|\[[^\[\]]*\])*)\]"
# A logger is known by its dots or by the mark after it; otherwise it is the message's first word.
_LOGGER = r"(?<logger>[\w$-]+(?:\.[\w$-]+)+(?::[0-9]+)?(?: *[:|-] | |$)|[\w$.-]+(?:: | +[:|-] | {2,}))"
_PROGRAM = r"(?:(?<program>[^\s:\[]+(?: [^\s:\[]+\b){0,2}?)(?:\[(?<pid>[0-9]+)\](?: \([^)]*\))?)?:(?: +|$))?"
_PRIORITY = "<(?<priority>[0-9]{1,3})>"
_ALERT = r"(?<alert>\S+) (?<time>[0-9]{9,10}) [0-9.]{10} (?<host>\S+)"


class Layout(NamedTuple):
    name: str
    head: str
    is_loose: bool = False  # whether a table with a column of times would fit too


# Of layouts that fit as many lines, the first is chosen.
LAYOUTS = (
    Layout(
        "syslog (RFC 5424)",
        rf"(?:{_PRIORITY})?1 (?<time>{_ISO}|-) (?<host>\S+) (?<program>\S+) (?<pid>\S+) (?<msgid>\S+) "
        r'(?<data>-|(?:\[(?:[^\]"]|"(?:[^"\\]|\\.)*")*\])+)(?: \x{feff}?|$)',
    ),
    Layout("BGL log", rf"{_ALERT} [0-9.-]{{26}} \S+ (?<type>\S+) (?<component>\S+) (?<level>\S+) ?"),
    Layout("Thunderbird log", rf"{_ALERT} {_BSD} \S+ {_PROGRAM}"),
    Layout("HDFS log", rf"(?<time>[0-9]{{6}} [0-9]{{6}}) (?<pid>[0-9]+) {_LEVEL} (?<logger>\S+): ?"),
    Layout(SPARK, rf"(?<time>(?:[0-9]{{2}}/){{2}}[0-9]{{2}} {_CLOCK}) {_LEVEL} (?<logger>\S+): "),
    Layout("HPC log", r"[0-9]+ (?<host>\S+) (?<component>[a-z]\S*) (?<state>[a-zA-Z]\S*) (?<time>[0-9]{10}) -?[01] "),
    Layout(
        "Android log",
        rf"(?<time>(?:[0-9]{{4}}-)?[0-9]{{2}}-[0-9]{{2}} {_CLOCK}) +(?<pid>[0-9]+) +(?<tid>[0-9]+) (?<level>[VDIWEFA]) "
        r"(?<logger>.*?) *:(?: |$)",
    ),
    Layout("HealthApp log", r"(?<time>[0-9]{8}-[0-9:]{7,12})\|(?<logger>[^|]*)\|(?<pid>[0-9]+)\|"),
    Layout("Proxifier log", rf"\[(?<time>[0-9]{{2}}\.[0-9]{{2}} {_CLOCK})\] (?<program>.+?) - "),
    Layout(
        "klog",
        rf"(?<level>[IWEF])(?<time>[0-9]{{4}} {_CLOCK}) +(?<pid>[0-9]+) (?<logger>[^\s:]+):[0-9]+\] ",
    ),
    Layout(
        "Apache error log",
        rf"\[(?<time>\w{{3}} {_BSD} [0-9]{{4}})\] \[(?:(?<logger>\w*):)?(?<level>\w+)\] "
        r"(?:\[pid (?<pid>[0-9]+)[^\]]*\] )?",
    ),
    Layout(
        "access log",
        rf'(?<client>\S+) \S+ (?<user>\S+) \[{_STAMP}\] "(?<message>(?:[^"\\]|\\.)*)" (?<status>[0-9]{{3}}) '
        r'(?<bytes>\S+)(?: "(?<referrer>[^"]*)" "(?<agent>[^"]*)")? ?(?<rest>.+)?',
    ),
    Layout("Python log", r"(?<level>DEBUG|INFO|WARNING|ERROR|CRITICAL):(?<logger>[\w.]+):"),
    Layout("kernel log", r"\[ *(?<uptime>[0-9]+\.[0-9]{6})\] "),
    Layout(
        "log",
        rf"(?:(?<source>\S+\.log\S*) )?\[?{_STAMP}\]?{_GAP}(?:\[?(?<pid>[0-9]+)\]? )?(?:{_THREAD}{_GAP})?"
        rf"(?:(?<logger_>[\w$.-]+) [|-] )?\[?{_LEVEL} *\]?:?(?:{_GAP}|$)(?:(?<pid_>[0-9]+) --- (?:\[[\w-]+\] )??)?"
        rf"(?:{_THREAD.replace('thread', 'thread_')}{_GAP})?{_LOGGER}? *",
    ),
    Layout("log", rf"\[?{_LEVEL} *\]?{_GAP}(?:{_THREAD} +)?\[?{_STAMP}\]?{_GAP}{_LOGGER}? *"),
    Layout("syslog", rf"(?:{_PRIORITY})?(?<time>{_BSD}) (?<host>[^\s:\[]+|[0-9a-f:]+[0-9a-f]) +{_PROGRAM}"),
    Layout("syslog", rf"(?:{_PRIORITY})?(?<time>{_ISO}) (?<host>[^\s:\[]+) {_PROGRAM[:-1]}"),
    Layout("log", rf"\[?{_STAMP}\]?:?{_GAP}", is_loose=True),
)
# A stack trace's lines can outnumber the events, so they have no say in the choice.
CONTINUATION = r"^(?:\s|$|Caused by|Traceback |[\w$.]*(?:Exception|Error)\b)"


def best_layout(lines: pl.Series) -> Layout | None:
    """The layout of half the first lines or more. A particular one may miss a few that a loose one fits."""
    lines = lines.filter(~lines.str.contains(CONTINUATION))
    # Compiling every layout takes long beside reading a small table, so those without a clock are let go at once.
    if not lines.str.contains(r"[0-9]:[0-9]{1,2}:[0-9]|^[0-9]{6} [0-9]{6} | [0-9]{10} |^[\[<] *[0-9]|^[A-Z]+:").any():
        return None
    fits = [int(lines.str.contains(f"^{layout.head}").sum()) for layout in LAYOUTS]
    if max(fits) < len(lines) / 2:
        return None
    return next(layout for layout, count in zip(LAYOUTS, fits, strict=True) if count >= 0.8 * max(fits))
