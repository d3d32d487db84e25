import { expect, test } from "vitest";
import { buildEscapedHtml } from "../../../recipe/report/document/html-template.ts";

test("escapes interpolated strings in text and in attribute values", () => {
  const text = '"<&>\u202e';
  const escaped = "&#34;&#60;&#38;&#62;\uFFFD";
  expect(buildEscapedHtml`<p title="${text}">${text}</p>`.source).toBe(`<p title="${escaped}">${escaped}</p>`);
});

test("inserts nested templates unchanged, concatenates arrays and omits falsy values", () => {
  expect(buildEscapedHtml`<p>${[buildEscapedHtml`<b>${"<"}</b>`, false, null, undefined, ["a"]]}</p>`.source).toBe(
    "<p><b>&#60;</b>a</p>",
  );
});
