// A CID in the form that nodes write: version 1, in lower-case base32 after a "b".
import { invalid } from "./error.js";

const alphabet = "abcdefghijklmnopqrstuvwxyz234567";

/** Regroups digits of `from` bits into digits of `to` bits. Spare bits fill a last digit only when splitting. */
function regroup(digits: Iterable<number>, from: number, to: number): number[] {
  const out = [];
  let [held, bits] = [0, 0];
  for (const digit of digits) {
    held = ((held << from) | digit) & 0xffff;
    for (bits += from; bits >= to; bits -= to) {
      out.push((held >> (bits - to)) & ((1 << to) - 1));
    }
  }
  if (bits > 0 && to < from) {
    out.push((held << (to - bits)) & ((1 << to) - 1));
  }
  return out;
}

export function formatCID(bytes: Uint8Array): string {
  return "b" + regroup(bytes, 8, 5).map((digit) => alphabet[digit]).join("");
}

export function parseCID(text: string): Uint8Array {
  if (/^b[a-z2-7]{58,72}$/i.test(text)) {
    const bytes = Uint8Array.from(regroup([...text.slice(1).toLowerCase()].map((letter) => alphabet.indexOf(letter)), 5, 8));
    if (bytes[0] === 1 && bytes.at(-34) === 0x12 && bytes.at(-33) === 32) {
      return bytes;
    }
  }
  throw invalid(`${JSON.stringify(String(text).slice(0, 80))} is not a version 1 CID in base32 with a sha2-256 digest`);
}
