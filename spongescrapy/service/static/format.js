// Numbers, sizes and times in words.

export function count(number) {
  return (number ?? 0).toLocaleString("en-US");
}

export function countOf(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

export function rate(number) {
  return count(Number(number.toFixed(number < 1 ? 2 : number < 100 ? 1 : 0)));
}

/** Rounded down, so that only the whole is 100%. */
export function percent(share) {
  return `${Math.floor(share * 100)}%`;
}

export function size(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${units[power]}`;
}

export function duration(seconds) {
  const whole = Math.round(seconds);
  if (whole < 60) return `${seconds < 10 ? Number(seconds.toFixed(1)) : whole} s`;
  const [unit, smaller, amount] = whole < 3600 ? ["min", "s", whole] : ["h", "min", Math.floor(whole / 60)];
  return `${Math.floor(amount / 60)} ${unit}${amount % 60 ? ` ${amount % 60} ${smaller}` : ""}`;
}

/** Takes seconds since the epoch, or an ISO date. */
export function moment(time) {
  const date = new Date(typeof time === "number" ? time * 1000 : time);
  return date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export function shorten(text, most) {
  return text.length > most ? `${text.slice(0, most)}…` : text;
}

export function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}
