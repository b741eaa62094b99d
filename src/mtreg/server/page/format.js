// Numbers and values as people read and type them.

const minus = (text) => text.replace(/^-/, "−");

/** A figure with enough decimals to show differences of the size `scale` to `digits` digits. */
export function figure(value, scale, digits = 3) {
  if (value === null) return "n/a";
  const size = Math.abs(scale) || Math.abs(value) || 1;
  const decimals = digits - 1 - Math.floor(Math.log10(size));
  if (decimals > 8 || Math.abs(value) >= 1e12) {
    const more = Math.floor(Math.log10(Math.max(Math.abs(value) / size, 1)));
    return minus(value.toExponential(Math.min(digits - 1 + more, 15)));
  }
  const fixed = Math.max(decimals, 0);
  const options = { minimumFractionDigits: fixed, maximumFractionDigits: fixed };
  return minus(value.toLocaleString("en-US", { ...options, signDisplay: "negative" }));
}

/** A figure's text, with a plus if it is above zero. */
export const signed = (text) => (/^[0.]*[1-9]/.test(text) ? `+${text}` : text);

/** A chance, which is never called certain. */
export function percent(chance) {
  if (chance < 0.005) return "<1%";
  return chance >= 0.995 ? ">99%" : `${Math.round(100 * chance)}%`;
}

export function cellText(value) {
  if (value === null || value === "") return "(empty)";
  if (typeof value !== "number") return String(value).replace(/T00:00:00$/, "");
  return minus(String(Number.isInteger(value) ? value : Number(value.toPrecision(6))));
}

export const counted = (count, noun) =>
  `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;

export function listed(names, most = 4) {
  if (names.length <= most) return new Intl.ListFormat("en-GB").format(names);
  return `${names.slice(0, most).join(", ")} and ${names.length - most} more`;
}

/** The number that was typed. A decimal comma counts unless it is ambiguous. */
export function parseNumber(typed) {
  const text = typed.trim().replace("−", "-");
  if (/^[+-]?[1-9]\d{0,2},\d{3}$/.test(text)) {
    const readings = `${text.replace(",", "")} or ${text.replace(",", ".")}`;
    throw new Error(`“${text}” could be ${readings}. Type it without a comma.`);
  }
  const value = Number(text.replace(",", "."));
  if (!/^[+-]?[\d.,]+(e[+-]?\d+)?$/i.test(text) || !Number.isFinite(value)) {
    throw new Error(`“${text}” is not a number. Type one such as 12.5, or leave it empty.`);
  }
  return value;
}

/** The least of 1, 2, 5, 10, 20, … times a power of ten that is at least `step`. */
export function roundStep(step) {
  const power = 10 ** Math.floor(Math.log10(step));
  return power * [1, 2, 5, 10].find((multiple) => multiple * power >= step * (1 - 1e-9));
}

/** Shorten names to about `most` characters, keeping the part in which they differ. */
export function shortLabels(names, most) {
  if (names.every((name) => name.length <= most)) return names;
  const shared = (at) => {
    let length = 0;
    const isShared = (name) =>
      length < name.length - 1 && at(name, length) === at(names[0], length);
    while (names.every(isShared)) length += 1;
    return length;
  };
  const head = shared((name, place) => name[place]);
  const tail = shared((name, place) => name.at(-1 - place));
  const labels = names.map((name) => {
    const end = Math.min(name.length, Math.max(name.length - tail, most));
    const start = Math.min(head, Math.max(end - most, 0));
    const part = name.slice(start, end);
    const middle = `${part.slice(0, most / 2)}…${part.slice(-most / 2)}`;
    return (
      (start ? "…" : "") + (part.length > most ? middle : part) + (end < name.length ? "…" : "")
    );
  });
  return new Set(labels).size === names.length ? labels : names;
}
