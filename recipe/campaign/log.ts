import { closeSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { LOG_FILE } from "../store/corruption.ts";
import type { Redact } from "../util/redaction.ts";
import type { Event } from "./events.ts";

interface EventLog {
  write(event: Event): void;
  close(): void;
}

/** Appends each event to `log.jsonl` as it happens, so that a crash loses no line. */
export function openEventLog(dir: string, options: { scripted: boolean; redact: Redact }): EventLog {
  const file = openSync(join(dir, LOG_FILE), "a");
  const writeRedactedLogLine = (line: string) => {
    try {
      writeSync(file, options.redact(line));
    } catch {
      // The next database write reports a full disk.
    }
  };
  const base = options.scripted ? { scripted: true } : null;
  const logger = pino({ base, timestamp: pino.stdTimeFunctions.isoTime }, { write: writeRedactedLogLine });
  return {
    write(event) {
      if (event.type === "episode" && event.recalled) return;
      const entry = event.type === "episode" ? { ...event, used: undefined } : event;
      logger[event.type === "void" ? "warn" : "info"](entry, event.type);
    },
    close: () => closeSync(file),
  };
}
