// Turning what members wrote, and figures, into text that is fit to show.

// Controls, direction marks and whatever else is invisible, but not the joiner inside an emoji.
const unseen = /(?!\u200d\p{Extended_Pictographic})[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;
const piledMarks = /(\p{M}{4})\p{M}+/gu;

/** Returns at most `most` characters of the text, with the invisible ones spelt as escapes. */
export function plain(text: string, most = 200): string {
  const cut = text.length > most ? text.slice(0, most).replace(/\p{Cs}$/u, "") + "…" : text;
  return escapeUnseen(cut).replace(piledMarks, "$1…");
}

/** Spells the invisible characters as JSON's escapes, and loses nothing. */
export function escapeUnseen(text: string): string {
  return text.replace(unseen, escape);
}

function escape(character: string): string {
  return character.split("").map((unit) => "\\u" + unit.charCodeAt(0).toString(16).padStart(4, "0")).join("");
}

const grouped = new Intl.NumberFormat("en");

export function count(n: number): string {
  return grouped.format(n);
}

export function counted(n: number, noun: string): string {
  return `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
}

function rounded(n: number): string {
  return String(Number(n.toFixed(n < 10 ? 1 : 0)));
}

export function rate(bytes: number): string {
  return bytes < 1e3 ? `${Math.round(bytes)} B/s` : bytes < 1e6 ? `${rounded(bytes / 1e3)} kB/s` : `${rounded(bytes / 1e6)} MB/s`;
}

/** Returns a number of bytes in the units that the command line uses. */
export function size(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${rounded(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function perSecond(n: number): string {
  return `${rounded(n)}/s`;
}

export function percent(share: number): string {
  return `${rounded(100 * share)}%`;
}

export function milliseconds(ms: number): string {
  return ms < 0.05 ? "<0.1 ms" : `${rounded(ms)} ms`;
}

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dayAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });

/** Returns a local time, with its date unless that is today. A writer's clock can say anything. */
export function moment(rfc3339: string): string {
  const time = new Date(rfc3339);
  if (Number.isNaN(time.getTime())) {
    return plain(rfc3339, 30);
  }
  return (time.toDateString() === new Date().toDateString() ? timeOfDay : dayAndTime).format(time);
}

/** Returns a local date and time. */
export function dated(rfc3339: string): string {
  return dayAndTime.format(new Date(rfc3339));
}

export function describe(error: unknown): string {
  return plain(error instanceof Error ? error.message : String(error), 400);
}

/** Returns the least of 1, 2, 5, 10, 20 and so on that is at least n. */
export function roundUp(n: number): number {
  const power = 10 ** Math.floor(Math.log10(n));
  return power * ([1, 2, 5].find((step) => step * power >= n) ?? 10);
}
