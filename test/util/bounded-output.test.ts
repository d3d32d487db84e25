import * as fc from "fast-check";
import { expect, test } from "vitest";
import { BoundedOutputBuffer } from "../../recipe/util/bounded-output.ts";

test("keeps the head and tail of the output for any chunking", () => {
  fc.assert(
    fc.property(fc.array(fc.stringMatching(/^[a-z]*$/)), fc.nat(20), (chunks, half) => {
      const output = new BoundedOutputBuffer(2 * half);
      for (const chunk of chunks) output.appendOutputChunk(Buffer.from(chunk));
      const fullText = chunks.join("");
      const omitted = fullText.length - 2 * half;
      const truncated = `${fullText.slice(0, half)}\n[... ${omitted} bytes omitted ...]\n${fullText.slice(half + omitted)}`;
      expect(output.getBufferedOutputText()).toBe(omitted > 0 ? truncated : fullText);
    }),
  );
});
