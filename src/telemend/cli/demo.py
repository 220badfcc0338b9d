"""The command demo."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, cast

import typer

import telemend as tm
from telemend.cli import results, terminal


def demo(
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder to write to.")] = Path("telemend-demo"),
) -> None:
    """Run every job on simulated metrics, traces, flows and logs, then fuse several sources, and draw it all."""
    import polars as pl

    from telemend.data.simulated import fleet
    from telemend.data.simulated_flows import office
    from telemend.data.simulated_logs import order_logs
    from telemend.data.simulated_services import START, services
    from telemend.data.simulated_trace import server_trace, with_losses

    out.mkdir(parents=True, exist_ok=True)
    for name, data in zip(("demo-history.csv", "demo-latest.csv"), fleet(), strict=True):
        tm.write(data, out / name)
    history, latest = (cast(tm.Series, tm.read(out / name)) for name in ("demo-history.csv", "demo-latest.csv"))

    terminal.show("Detect: three simulated web servers, with three planted faults in their last two days")
    found = tm.Detector(false_alarms="2/week").fit(history).detect(latest)
    results.show_detection(found, top=5)

    terminal.show("")
    terminal.show("Fill: six hours of one server's CPU and latency are taken away")
    lost = (pl.col("host") == "web-1") & pl.int_range(pl.len()).is_between(300, 515)
    gappy = latest.with_frame(latest.frame.with_columns(pl.when(~lost).then(pl.col("cpu_percent", "latency_ms"))))
    filled = tm.Filler().fit(history).fill(gappy)
    results.show_filling(filled)

    terminal.show("")
    terminal.show("Synthesize: two new weeks for each server")
    synthesizer = tm.Synthesizer().fit(history)
    made = synthesizer.sample(len(history))
    results.show_sample(made, synthesizer.model_.name)

    terminal.show("")
    terminal.show("Repair: a simulated kernel trace loses events (the first repair after installing compiles its code)")
    whole = server_trace()
    damaged, rows = with_losses(whole, [6, 12, 400, 9, 20, 5])
    tm.write(damaged, out / "demo-trace.parquet")
    repair = tm.Filler().fit(damaged).fill(damaged)
    tm.write(repair, out / "demo-trace-repaired.json")
    results.show_repair(repair, top=6)
    right = (repair.frame["event"] == whole.frame["event"]).filter(rows)
    terminal.show(f"The best guess was right for {right.sum()} of the {len(right)} lost events")

    terminal.show("")
    terminal.show("Flows: a simulated office, with a sweep, password guessing and an upload on its second day")
    monday, tuesday = office()
    tm.write(monday, out / "demo-monday.csv")
    tm.write(tuesday, out / "demo-tuesday.csv")
    flows = tm.Detector(false_alarms=0.001).fit(monday).detect(tuesday)
    results.show_detection(flows, top=4)

    terminal.show("")
    terminal.show("Synthesize rows: more flows of each attack, and whether they are like real ones")
    attacks = tuesday.with_frame(tuesday.frame.filter(pl.col("label") != "benign"))
    judged = tm.evaluate.synth(attacks, classifier=None)
    terminal.show(f"{len(tm.augment(attacks)) - len(attacks):,} new flows make the three attacks equally common")
    for verdict in judged.verdicts:
        terminal.show(verdict)

    terminal.show("")
    terminal.show("Logs: simulated orders, of which seven go wrong")
    logs = tm.Detector(false_alarms="10/day").fit(order_logs(2000)).detect(order_logs(1000, 7, 1))
    results.show_detection(logs, top=3)

    terminal.show("")
    terminal.show("Fuse: the logs, calls and metrics of simulated services")
    usual = tm.fuse(services(480)[0], every="1m")
    sources, faults = services(90, ["errors"], 1, START + timedelta(minutes=480))
    today = tm.fuse(sources, every="1m", like=usual)
    tm.write(usual, out / "demo-fused-usual.parquet")
    tm.write(today, out / "demo-fused-today.parquet")
    fused = tm.Detector(false_alarms="4/day").fit(usual).detect(today)
    terminal.show(f"Requests to {faults['entity'][0]} fail for six minutes from {faults['start'][0]}")
    results.show_detection(fused, top=2)

    report = out / "demo-report.html"
    sections = (
        found,
        filled,
        tm.report.Comparison(history, made),
        repair,
        flows,
        tm.report.Comparison.of(judged),
        logs,
        fused,
    )
    tm.report.write(report, *sections, title="telemend demo: simulated data")
    terminal.show("")
    terminal.show(f"Open {report} to see it all.")
