const root = document.documentElement;
let laidOutAt;

function layOut() {
  const width = document.querySelector("main").clientWidth;
  if (width === laidOutAt) return;
  laidOutAt = width;
  for (const box of document.querySelectorAll(".table")) {
    box.classList.remove("stacked");
    box.classList.toggle("stacked", box.scrollWidth > box.clientWidth);
  }
  document.querySelectorAll(".chart").forEach(draw);
}

function draw(chart) {
  const { data, layout } = figures[chart.id];
  const buttons = chart.closest("section").querySelectorAll("[aria-pressed=false]");
  const hidden = Array.from(buttons, (button) => button.value);
  const shown = data.filter((trace) => !hidden.includes(trace.legendgroup));
  // Plotly's toolbar has a button that sends the chart to another site.
  Plotly.react(chart, shown, { ...structuredClone(layout), width: chart.clientWidth }, { displayModeBar: false });
}

// No script runs while a browser lays out its pages, so all is drawn at the paper's width beforehand.
function usePaper(wanted) {
  root.classList.toggle("paper", wanted);
  layOut();
}

const printing = matchMedia("print");
printing.addEventListener("change", () => usePaper(printing.matches));
addEventListener("beforeprint", () => usePaper(true));
addEventListener("afterprint", () => usePaper(printing.matches));
addEventListener("resize", layOut);
for (const button of document.querySelectorAll(".legend button")) {
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") === "false");
    button.closest("section").querySelectorAll(".chart").forEach(draw);
  });
}
usePaper(printing.matches);
