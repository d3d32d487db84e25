import { createHash, hash } from "node:crypto";

type HashPart = string | Uint8Array;

/** Returns 16 hex digits of SHA-256. Each part is length-prefixed, so boundaries affect the hash. */
export function computeHash(parts: Iterable<HashPart>): string {
  const stream = createHash("sha256");
  for (const part of parts) stream.update(formatLengthPrefix(part)).update(part);
  return stream.digest("hex").slice(0, 16);
}

/** Equals `computeHash(strings)`, and is faster for short input because it allocates no native object. */
export function hashStrings(...strings: string[]): string {
  return hash("sha256", strings.map((text) => formatLengthPrefix(text) + text).join("")).slice(0, 16);
}

function formatLengthPrefix(part: HashPart): string {
  return `${Buffer.byteLength(part)}:`;
}
