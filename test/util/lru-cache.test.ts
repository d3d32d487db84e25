import { expect, it } from "vitest";
import { LruCache } from "../../recipe/util/lru-cache.ts";

it("evicts the entry that was least recently read or written", () => {
  const cache = new LruCache<string, number>(2);
  cache.set("a", 1);
  cache.set("b", 2);
  cache.get("a");
  cache.set("c", 3);
  expect(["a", "b", "c"].map((key) => cache.get(key))).toEqual([1, undefined, 3]);
  cache.set("a", 4);
  cache.set("d", 5);
  expect(["a", "c", "d"].map((key) => cache.get(key))).toEqual([4, undefined, 5]);
});
