import { expect, it } from "vitest";
import { normalizeBaseUrl } from "../../recipe/model/endpoint.ts";

it("accepts a base URL with or without /v1, and rejects one with a password", () => {
  expect(normalizeBaseUrl("http://localhost:8080/")).toBe("http://localhost:8080/v1");
  expect(normalizeBaseUrl("http://localhost:8080/api/v1/")).toBe("http://localhost:8080/api/v1");
  expect(() => normalizeBaseUrl("localhost:8080")).toThrow(/http:\/\//);
  expect(() => normalizeBaseUrl("http://me:secret@localhost")).toThrow(/no password/);
});
