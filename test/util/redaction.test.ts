import { expect, it } from "vitest";
import { createSecretRedactor, findSecretEnvVariables, redactUntrustedText } from "../../recipe/util/redaction.ts";

const createVariableRedactor = (variables) => createSecretRedactor(findSecretEnvVariables(variables));

it.each(["sk-1234", "hunter2", "sk-local", "qWeRtyUi", "pa$$word"])("redacts the key %s", (key) => {
  const text = JSON.stringify(`key=${key}\n${key}`);
  expect(JSON.parse(createVariableRedactor({ API_KEY: key })(text))).toBe(`key=\${API_KEY}\n\${API_KEY}`);
  expect(redactUntrustedText(`Bearer ${key}.`, [key])).toBe("Bearer [secret].");
});

it.each([
  ...["x", "EMPTY", "ollama", "none", "lm-studio", "12345678"].map((value) => ["API_KEY", value]),
  ["TOKEN_HASH", "sha256"],
])("does not redact when %s is %s", (name, value) => {
  expect(createVariableRedactor({ [name]: value })(`a ${value} b`)).toBe(`a ${value} b`);
});

it("matches a short key only as a whole word", () => {
  expect(createVariableRedactor({ API_KEY: "abc123" })("9fabc123d0")).toBe("9fabc123d0");
  expect(createVariableRedactor({ API_KEY: "sk-local" })("flask-local")).toBe("flask-local");
});

it("redacts the whole key when a shorter key is its prefix", () => {
  const redact = createVariableRedactor({ A_TOKEN: "sk-12345", B_TOKEN: "sk-12345-and-more" });
  expect(redact("sk-12345-and-more")).toBe(`\${B_TOKEN}`);
});
