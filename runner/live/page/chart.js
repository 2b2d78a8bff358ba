// The two line charts. A point is [seconds, utilization, bits a second], and null was not measured.

import { $, clock, element } from "./parts.js";

const COLOURS = ["#2f6fb5", "#ec9a29", "#1f9e89", "#865dc4", "#6cbce8", "#93b83a", "#e086b8", "#8f6b4f"];
const MARGIN = { left: 58, bottom: 20, top: 6 };
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 10800, 21600, 86400];

const percent = (share) => `${+(share * 100).toPrecision(3)}%`;

function rate(bits) {
  const power = Math.max(0, Math.min(3, Math.floor(Math.log10(bits) / 3)));
  return `${+(bits / 1000 ** power).toPrecision(3)} ${["bps", "kbps", "Mbps", "Gbps"][power]}`;
}

function shape(name, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.textContent = text;
  return made;
}

// A round step, four of which reach `most`.
function roundStep(most) {
  const unit = 10 ** Math.floor(Math.log10(most / 4));
  return [1, 2, 2.5, 5, 10].map((factor) => factor * unit).find((step) => step * 4 >= most);
}

function draw(svg, series, column, format, leastTop) {
  const { width, height } = svg.getBoundingClientRect();
  const measured = series.flatMap(({ points }) => points).filter((point) => point[column] !== null);
  if (!measured.length) {
    const why = series.length ? "Not measured on these links" : "No samples yet";
    return svg.replaceChildren(shape("text", { x: width / 2, y: height / 2, "text-anchor": "middle" }, why));
  }
  const times = measured.map(([time]) => time);
  const start = Math.min(...times);
  const span = Math.max(Math.max(...times) - start, 5);
  const step = roundStep(Math.max(leastTop, ...measured.map((point) => point[column])));
  const x = (time) => MARGIN.left + ((time - start) / span) * (width - MARGIN.left);
  const y = (value) => MARGIN.top + (1 - value / (step * 4)) * (height - MARGIN.top - MARGIN.bottom);

  const shapes = [0, 1, 2, 3, 4].flatMap((n) => [
    shape("line", { x1: MARGIN.left, x2: width, y1: y(n * step), y2: y(n * step) }),
    shape("text", { x: MARGIN.left - 6, y: y(n * step) + 4, "text-anchor": "end" }, n ? format(n * step) : "0"),
  ]);
  const tick = TIME_STEPS.find((seconds) => span / seconds <= width / 90) ?? span;
  for (let time = Math.ceil(start / tick) * tick; time <= start + span; time += tick) {
    shapes.push(shape("text", { x: x(time), y: height - 3, "text-anchor": "middle" }, clock(time * 1e9)));
  }
  series.forEach(({ points }, index) => {
    const segment = (point, at) =>
      point[column] === null ? "" : `${points[at - 1]?.[column] == null ? "M" : "L"}${x(point[0])} ${y(point[column])}h0`;
    shapes.push(shape("path", { d: points.map(segment).join(""), stroke: COLOURS[index] }));
  });
  svg.replaceChildren(...shapes);
}

export function showUsage(series) {
  draw($("#busy"), series, 1, percent, 0.04);
  draw($("#traffic"), series, 2, rate, 4000);
  const entry = ({ link, kind, origin, points }, index) => {
    const [, busy, bits] = points.at(-1);
    const swatch = element("i");
    swatch.style.background = COLOURS[index];
    const latest = busy !== null ? percent(busy) : bits !== null ? rate(bits) : "";
    const note = element("span", "faint", ` ${kind === "wifi" ? "Wi-Fi" : kind}, ${origin} `);
    return element("span", "", swatch, link, note, element("b", "", latest));
  };
  $("#links").replaceChildren(...series.map(entry));
}
