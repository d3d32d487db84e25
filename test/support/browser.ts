import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium } from "playwright-core";

const PATH_DIRECTORIES = (process.env.PATH ?? "").split(delimiter);

export const CHROMIUM_PATH = ["chromium", "chromium-browser", "google-chrome"]
  .flatMap((name) => PATH_DIRECTORIES.map((directory) => join(directory, name)))
  .find((path) => existsSync(path));

/** Launches Chromium with its background network traffic disabled. */
export function launchBrowser(): Promise<Browser> {
  return chromium.launch({
    executablePath: CHROMIUM_PATH,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
}
