// The panels of one source of a fused table. Each source has a colour, and is hatched where it is absent.

const hue = (panel) => theme(`hue${panel.source % 6}`);
COLOURS.absent = theme("muted");

function absentTraces(panel, axis, view, [low, high]) {
  const flags = unpack(panel.absent), edges = [...unpack(view.x), view.end].map((x) => position(axis, x - view.step / 2));
  const corners = flags.flatMap((flag, i) => [
    ...(flag && !flags[i - 1] ? [[edges[i], high], [edges[i], low]] : []),
    ...(flag && !flags[i + 1] ? [[edges[i + 1], low], [edges[i + 1], high], [null, null]] : []),
  ]);
  const area = {
    name: "source absent", x: corners.map(([x]) => x), y: corners.map(([, y]) => y), mode: "lines", line: { width: 0 }, fill: "toself",
    hoverinfo: "skip", legendrank: 2000, fillpattern: { shape: "/", size: 6, solidity: 0.25, fgcolor: "#aab4c0", bgcolor: theme("wash") },
  };
  return corners.length ? [area] : [];
}

// All sources of a chart share one scale, which is that of the score.
function partPanel(panel, x, axis, view) {
  const values = unpack(panel.part), top = 1.05 * Math.log1p(Math.max(panel.top / panel.unit, 1));
  const bars = {
    type: "bar", name: "part of the score", x, y: values.map((value) => (value === null ? null : Math.log1p(Math.max(value, 0) / panel.unit))),
    text: values.map((value) => figure(value, 3)), textposition: "none", hovertemplate: "%{text}", showlegend: false,
    width: 0.9 * view.step, marker: { color: hue(panel) },
  };
  const highest = Number(Math.max(panel.top, panel.unit).toPrecision(2));
  const ticks = { tickvals: [0, Math.log1p(highest / panel.unit)], ticktext: ["0", tickText(highest)] };
  return { height: 36, axis: { range: [0, top], ...ticks }, traces: [...absentTraces(panel, axis, view, [0, top]), bars] };
}

function columnPanel(panel, x, axis, view) {
  const traces = Object.entries(panel.lines).flatMap(([name, line]) => lineTraces(name, x, line));
  const values = traces.flatMap(({ y }) => y).filter((y) => y !== null), low = Math.min(...values), high = Math.max(...values);
  const margin = 0.08 * (high - low || Math.abs(high) || 1), range = [low - margin, high + margin];
  return { height: 54, axis: { range, nticks: 4 }, traces: [...absentTraces(panel, axis, view, range), ...traces] };
}

Object.assign(PANELS, { part: partPanel, column: columnPanel });
