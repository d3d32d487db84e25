import type { Redact } from "../util/redaction.ts";

/** Lookup keys of a resumed campaign. They are not redacted, even if a secret's value equals one. */
const UNREDACTED_KEYS = new Set([
  ...["task", "tasks", "family", "setAside", "suite", "arm", "model", "proposerModel", "versions"],
  ...["tasksRoot", "work", "seed", "guide", "armBinary", "proposerDir", "only"],
  ...["id", "harnessId", "parentId", "candidateId", "seedId", "servedId", "phase", "kind"],
]);

/** Serializes `record`, and redacts its free-text fields. */
export function toRedactedJson(record: unknown, redact: Redact): string {
  // Keys under a `--*-kwarg` setting are chosen by the user, so none of them is exempt.
  const redactValue = (value: unknown, hasSchemaKeys: boolean): unknown => {
    if (typeof value === "string") return redact(value);
    if (Array.isArray(value)) return value.map((item) => redactValue(item, hasSchemaKeys));
    if (typeof value !== "object" || value === null) return value;
    const fields = Object.entries(value).map(([key, field]) => [
      key,
      hasSchemaKeys && UNREDACTED_KEYS.has(key) ? field : redactValue(field, hasSchemaKeys && !key.endsWith("Kwarg")),
    ]);
    return Object.fromEntries(fields);
  };
  return JSON.stringify(redactValue(record, true));
}
