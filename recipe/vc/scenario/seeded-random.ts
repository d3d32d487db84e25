import { hashStrings } from "../../util/hash.ts";

/** A random number generator that gives the same sequence for the same `seed` on every machine. */
export class SeededRandom {
  readonly #seed: string;
  #drawCount = 0;

  constructor(seed: string) {
    this.#seed = seed;
  }

  /** Returns an integer from `min` to `max`, inclusive. */
  between(min: number, max: number): number {
    const value = Number.parseInt(hashStrings(this.#seed, `${this.#drawCount++}`).slice(0, 12), 16);
    return min + (value % (max - min + 1));
  }

  pick<T>(items: readonly T[]): T {
    return this.removeRandomItem([...items]);
  }

  removeRandomItem<T>(pool: T[]): T {
    const [item] = pool.splice(this.between(0, pool.length - 1), 1);
    if (item === undefined) {
      throw new Error(`scenario ${this.#seed} draws from an empty list; use fewer topics, edits or commits`);
    }
    return item;
  }

  shuffle<T>(items: readonly T[]): T[] {
    const pool = [...items];
    return items.map(() => this.removeRandomItem(pool));
  }

  /** Calls `createItem` from `min` to `max` times, and returns the results. */
  several<T>(min: number, max: number, createItem: () => T): T[] {
    return Array.from({ length: this.between(min, max) }, createItem);
  }
}
