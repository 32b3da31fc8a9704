// Figures in words.

const percent = (share) => (share == null ? "" : `${(100 * share).toFixed(1)}%`);
const points = (share) => `${share < 0 ? "−" : "+"}${Math.abs(100 * share).toFixed(1)}`;
const figure = (value, digits = 6) => {
  if (value == null) return "";
  const isTiny = value !== 0 && Math.abs(value) < 1e-4;
  const precision = Math.abs(value) >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  return value.toLocaleString("en", isTiny ? { ...precision, notation: "scientific" } : precision);
};
const signed = (value) => `${value < 0 ? "−" : "+"}${figure(Math.abs(value), 4)}`;

// A run's scores are shares of its tasks, or a metric in its own units.
function scaleOf({ metric }) {
  const step = metric ? signed : points;
  return {
    score: metric ? figure : percent,
    change: (delta) => (delta == null ? "" : `${step(delta)}${metric ? "" : " points"}`),
    interval: (bounds) => (bounds ? bounds.map(step).join(" to ") : ""),
  };
}
const short = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
