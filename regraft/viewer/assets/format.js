// Figures in words.

const percent = (share) => (share == null ? "" : `${(100 * share).toFixed(1)}%`);
const points = (share) => `${share < 0 ? "−" : "+"}${Math.abs(100 * share).toFixed(1)}`;
const figure = (value, digits = 6) => {
  if (value == null) return "";
  const isTiny = value !== 0 && Math.abs(value) < 1e-4;
  const precision = Math.abs(value) >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  return value.toLocaleString("en", isTiny ? { ...precision, notation: "scientific" } : precision);
};
const valueOf = (run, g) => (g.deviation === 0 ? figure(g.val, 12) : scaleOf(run).score(g.val));
const signed = (value) => `${value < 0 ? "−" : "+"}${figure(Math.abs(value), 4)}`;

// Return how many decimals an interval supports: those of its half-width's first digit, or of its first two if that is a 1.
// There are more if a bound would otherwise be shown as zero. An exact figure has null, and keeps its digits.
function decimalsFor(low, high) {
  if (!(high - low > 1e-9 * Math.abs(high))) return null;
  const leading = (value) => -Math.floor(Math.log10(Math.abs(value)));
  return Math.max(leading((high - low) / 4), ...[low, high].filter(Boolean).map(leading));
}

function toDecimals(value, decimals) {
  if (decimals == null || decimals > 12) return figure(value, 12);
  const digits = Math.max(decimals, 0);
  return (Math.round(value * 10 ** decimals) / 10 ** decimals + 0).toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

const withSign = (value, decimals) => {
  const size = toDecimals(Math.abs(value), decimals);
  return /[1-9]/.test(size) ? `${value < 0 ? "−" : "+"}${size}` : size;
};

function withInterval([value, low, high], unit) {
  const decimals = decimalsFor(low, high);
  return decimals == null ? `${withSign(+value.toPrecision(4), null)}${unit}` : `${withSign(value, decimals)}${unit} (${withSign(low, decimals)} to ${withSign(high, decimals)})`;
}

// A run's scores are shares of its tasks, or a metric in its own units. Given an interval, they have the digits that it supports.
function scaleOf({ metric }, bounds) {
  const factor = metric ? 1 : 100;
  const supported = bounds && decimalsFor(...bounds.map((bound) => factor * bound));
  const decimals = supported != null && !metric ? Math.max(supported, 0) : supported;
  const step = bounds ? (value) => withSign(factor * value, decimals) : metric ? signed : points;
  const level = bounds ? (value) => `${toDecimals(factor * value, decimals)}${metric ? "" : "%"}` : metric ? figure : percent;
  return {
    score: (value) => (value == null ? "" : level(value)),
    change: (delta) => (delta == null ? "" : `${step(delta)}${metric ? "" : " points"}`),
    interval: bounds ? (bounds[0] === bounds[1] ? "the same each time" : bounds.map(step).join(" to ")) : "",
  };
}

const short = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);
// An error's cause is as often at its end as at its start.
const bothEnds = (text, most) => (text.length > most ? `${text.slice(0, most / 2)} … ${text.slice(-most / 2)}` : text);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
