import { z } from "zod";

const MAX_TIMEOUT_SEC = 1_000_000;

const shellTextSchema = z.string().refine((text) => !text.includes("\0"), "must not hold a NUL byte");

/** A command from harness code. */
export const execRequestSchema = z.object({
  command: shellTextSchema,
  timeoutSec: z
    .number()
    .positive()
    .transform((seconds) => Math.min(seconds, MAX_TIMEOUT_SEC))
    .optional(),
  stdin: z.string().optional(),
  cwd: shellTextSchema.optional(),
  env: z.record(z.string().regex(/^[A-Za-z_]\w*$/), shellTextSchema).optional(),
});
