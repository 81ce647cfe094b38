// Figures as text. A `figure` is an entry of the guide: it says how its values are written.

const english = (options) => new Intl.NumberFormat("en", options).format;
const whole = english({ maximumFractionDigits: 0 });
const sixDigits = english({ maximumSignificantDigits: 6 });
const cents = english({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
const compact = english({ notation: "compact", maximumSignificantDigits: 4 });
const plainNumber = (value) => (Math.abs(value) >= 1000 ? whole : sixDigits)(value);

/** The files are rounded to their noise, so no digit is added, except that 24.5 in money is 24.50. */
function written(figure, value) {
  if (value === null) return "–";
  const { decimals, percent } = figure;
  figure.format ??= decimals === null ? plainNumber : english({ maximumFractionDigits: decimals });
  if (percent) return `${figure.format(100 * value)}%`.replace("-", "−");
  return (decimals === 2 && value % 1 ? cents : figure.format)(value).replace("-", "−");
}

const tickText = (figure, value) => (figure.percent ? `${compact(100 * value)}%` : compact(value)).replace("-", "−");

function intervalText(figure, { low, high }) {
  const [from, to] = [written(figure, low), written(figure, high)];
  if (low === null) return high === null ? "" : `up to ${to}`;
  if (high === null) return `${from} or more`;
  return from === to ? `exactly ${from}` : `${from} to ${to}`;
}

const listed = (texts) => new Intl.ListFormat("en").format(texts);
const quoted = (texts) => listed(texts.map((text) => `“${text}”`));
