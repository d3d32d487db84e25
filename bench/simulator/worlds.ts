import { randomBeta, randomNormal } from "d3-random";

export type UniformRandomSource = () => number;

/** A synthetic suite and proposer. A harness is its log-odds of passing each task. */
export interface SimulatedWorld {
  /** The seed's log-odds on one task. */
  sampleSeedLogOdds(random: UniformRandomSource): number;
  /** What an edit adds to a task's log-odds, for a parent that is `level` above the seed. */
  sampleEditEffect(random: UniformRandomSource, level: number): () => number;
  /** What the provider adds to every harness's log-odds after so many episodes. */
  sampleProviderDrift?(random: UniformRandomSource): (episodes: number) => number;
}

export type SimulatedWorldsByName = Record<string, SimulatedWorld>;

export const sampleNormalValue = (random: UniformRandomSource, mean: number, deviation: number) =>
  randomNormal.source(random)(mean, deviation)();

/** Shaped like a hard benchmark: many tasks are hardly ever solved, and a few nearly always. */
export function sampleHardTaskLogOdds(random: UniformRandomSource): number {
  const beta = randomBeta.source(random);
  const kind = random();
  const passes = kind < 0.37 ? 0 : kind < 0.44 ? 20 : 1 + 18 * beta(0.4, 0.4)();
  const rate = beta(passes + 0.3, 20 - passes + 0.3)();
  return Math.max(-30, Math.min(30, Math.log(rate / (1 - rate))));
}

/** One shift of every task: 10% broken, 30% harmful, `helpfulFraction` helpful, and the rest neutral. */
function sampleUniformShift(random: UniformRandomSource, helpfulFraction: number, gain: number): () => number {
  const kind = random();
  const noise = sampleNormalValue(random, 0, 1);
  let size = 0.12 * noise;
  if (kind < 0.1) size = -4;
  else if (kind < 0.4) size = -0.7 + 0.3 * noise;
  else if (kind >= 1 - helpfulFraction) size = gain * (1 + (3 / 7) * noise);
  const sampleTaskNoise = randomNormal.source(random)(0, 0.25);
  return () => size + sampleTaskNoise();
}

export const TUNED_WORLD: SimulatedWorld = {
  sampleSeedLogOdds: sampleHardTaskLogOdds,
  sampleEditEffect: (random) => sampleUniformShift(random, 0.2, 0.7),
};

/** The constants of `race` were chosen on `tuned` alone. */
export const SIMULATED_WORLDS: SimulatedWorldsByName = {
  tuned: TUNED_WORLD,
  "rare gains": { ...TUNED_WORLD, sampleEditEffect: (random) => sampleUniformShift(random, 0.05, 1) },
  "few tasks": {
    ...TUNED_WORLD,
    sampleEditEffect(random) {
      const kind = random();
      if (kind < 0.1) return () => -4;
      const size = kind < 0.4 ? -4 : kind < 0.75 ? 0 : 4;
      return () => (random() < 0.15 ? size : 0) + sampleNormalValue(random, 0, 0.1);
    },
  },
  "diminishing returns": {
    ...TUNED_WORLD,
    sampleEditEffect: (random, level) => sampleUniformShift(random, 0.2, 0.9 * Math.exp(-Math.max(0, level) / 1.5)),
  },
  "near-saturated": { ...TUNED_WORLD, sampleSeedLogOdds: (random) => sampleNormalValue(random, 3, 1.5) },
  "drifting provider": {
    ...TUNED_WORLD,
    sampleProviderDrift(random) {
      const [phase, period] = [2 * Math.PI * random(), 300 + 900 * random()];
      return (episodes) => 0.6 * Math.sin(phase + (2 * Math.PI * episodes) / period);
    },
  },
};
