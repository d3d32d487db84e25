import * as fc from "fast-check";
import { expect, test } from "vitest";
import { sanitizeControlCharacters } from "../../recipe/util/sanitize.ts";

test("sanitizeControlCharacters removes escape sequences, replaces control characters, and keeps other text", () => {
  const text = "\x1b[31mré\x1b[0m\x1b]0;title\x07\tb\r\nc\rd\u202e\x08 日本 👩‍💻";
  expect(sanitizeControlCharacters(text)).toBe("ré\tb\nc\nd\uFFFD\uFFFD 日本 👩‍💻");
});

test("sanitizeControlCharacters returns no control character for any input", () => {
  const unit = fc.constantFrom(..."\x1b\x9b\x9d\x07\0\x7f[];m1\r\n\u2066\u061c\u2028\ud800");
  fc.assert(
    fc.property(fc.string({ unit }), (text) => {
      expect(sanitizeControlCharacters(text)).toMatch(/^[[\];m1\n\uFFFD]*$/);
    }),
  );
});
