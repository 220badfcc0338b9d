// Draws each section and answers clicks. A section is aria-busy while it draws.

async function busy(section, draw) {
  section.setAttribute("aria-busy", "true");
  await draw();
  section.setAttribute("aria-busy", "false");
}

async function startViewer(section, { axis, views, incidents, opening }) {
  const find = (selector) => section.querySelector(`.viewer ${selector}`);
  const chart = find(".chart"), picker = find("select"), rows = section.querySelectorAll(".incidents tbody tr");

  async function show(overview, chosen = null) {
    const view = views[chosen?.view ?? overview], zoomed = chosen && chosen.view === null;
    picker.selectedIndex = overview;
    rows.forEach((row, i) => row.setAttribute("aria-current", incidents[i] === chosen));
    find("h3").textContent = zoomed ? `${view.name}, around incident ${chosen.rank}` : view.name;
    find(".detail").textContent = view.detail;
    section.querySelectorAll(".records").forEach((records, i) => (records.hidden = incidents[i] !== chosen));
    const near = incidents.filter((incident) => !chosen || incident.entity === chosen.entity);
    const shaded = near.filter((incident) => incident.span && (overview === 0 || incident.overview === overview));
    chart.hidden = !view.panels.length;
    if (!chart.hidden) await drawView(chart, axis, view, shaded);
    if (zoomed) await zoom(view, chosen.span);
  }

  function zoom(view, [start, end]) {
    const margin = Math.max(end - start, (20 * (view.end - unpack(view.x)[0])) / unpack(view.x).length);
    return Plotly.relayout(chart, { "xaxis.range": [start - margin, end + margin].map((x) => position(axis, x)) });
  }

  rows.forEach((row, i) => {
    row.addEventListener("click", () => {
      busy(section, () => show(incidents[i].overview, incidents[i]));
      chart.parentElement.scrollIntoView({ block: "nearest" });
    });
    row.addEventListener("keydown", (event) => event.key === "Enter" && row.click());
  });
  picker.addEventListener("change", () => busy(section, () => show(picker.selectedIndex)));
  find("button").addEventListener("click", () => busy(section, () => show(0)));
  await show(incidents?.[opening]?.overview ?? 0, incidents?.[opening]);
}

async function start(section) {
  const data = JSON.parse(section.querySelector("script").textContent);
  const charts = [...section.querySelectorAll(".chart")];
  if (data.accuracy) await drawAccuracy(section.querySelector(".accuracy .chart"), data.accuracy);
  if (data.groups) await drawFigures(section, data.groups);
  if (data.sides) await Promise.all(charts.map((chart, i) => drawComparison(chart, data.columns[i], data.sides)));
  else if (data.views.length) await startViewer(section, data);
}

document.querySelectorAll("section").forEach((section) => busy(section, () => start(section)));
