import { expect, it } from "vitest";
import { readDirectoryFiles } from "../../recipe/harness/directory.ts";
import { createEmptyFiles, createTempDirectory } from "../support/cli.ts";

it("reads a harness that is at its limits, and rejects one that exceeds them", () => {
  const createReader = (files) => () => readDirectoryFiles(createTempDirectory(files));
  expect(createReader(createEmptyFiles("a", 200))().size).toBe(200);
  expect(createReader(createEmptyFiles("a", 201))).toThrow("got 201 files");
  expect(createReader({ a: Buffer.alloc(2 ** 21) })().size).toBe(1);
  expect(createReader({ a: Buffer.alloc(2 ** 21), b: "x" })).toThrow("got 2097153 bytes");
});
