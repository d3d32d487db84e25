import { symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parseTaskConfig } from "../../recipe/task-package/config.ts";
import { computeUnfilteredPackageHash } from "../../recipe/task-package/package.ts";
import { loadTaskFromPackage } from "../../recipe/task-package/task.ts";
import { InputError } from "../../recipe/util/errors.ts";
import { createNonAsciiTempDirectory, writePackageFixture } from "../support/packages.ts";

const loadFixture = (files = {}) =>
  loadTaskFromPackage(writePackageFixture(join(createNonAsciiTempDirectory(), "a"), files));

describe("a task package", () => {
  test.each(["\r\n", "\r"])("loads the same task with a byte-order mark and %j", (lineEnding) => {
    const files = {
      "task.toml": '[task]\nname = "org/a"\n[agent]\ntimeout_sec = 1.5\n',
      "instruction.md": "<!-- CANARY 1 -->\n# canary\n\nDo é.\n# canary\n",
    };
    const converted = Object.entries(files).map(([path, text]) => [path, `\ufeff${text.replaceAll("\n", lineEnding)}`]);
    const { name, hash, instruction, agentTimeoutSec } = loadFixture(files);
    expect([name, instruction, agentTimeoutSec]).toEqual(["org/a", "Do é.\n# canary\n", 1.5]);
    expect(loadFixture(Object.fromEntries(converted))).toMatchObject({ name, hash, instruction });
  });

  test("has a different hash when any file changes", () => {
    const parts = ["task.toml", "instruction.md", "tests/x", "solution/x", "environment/x"];
    const hashes = [loadFixture().hash, ...parts.map((part) => loadFixture({ [part]: "a = 1" }).hash)];
    expect(new Set(hashes).size).toBe(6);
  });

  test("has the same hash with incidental files, which only the unfiltered hash covers", () => {
    const plain = loadFixture();
    const withIncidentalFiles = loadFixture({ "tests/__pycache__/a.pyc": "", "solution/.DS_Store": "" });
    expect(withIncidentalFiles.hash).toBe(plain.hash);
    expect(computeUnfilteredPackageHash(plain.dir)).toBe(plain.hash);
    expect(computeUnfilteredPackageHash(withIncidentalFiles.dir)).not.toBe(plain.hash);
  });

  test("reads legacy keys, and gives the current ones precedence", () => {
    const legacy = 'version = "1.0"\n[environment]\nmemory = "1.5g"\nstorage = 7\nallow_internet = false\n';
    expect(parseTaskConfig(legacy, "").environment).toMatchObject({
      memory_mb: 1536,
      storage_mb: undefined,
      network_mode: "no-network",
    });
    expect(parseTaskConfig(`${legacy}network_mode = "public"`, "").environment.network_mode).toBe("public");
  });

  test.each([
    ['agent.timeout_sec = "ten"', 'task.toml: agent.timeout_sec must be a number, got "ten"'],
    ["verifier.timeout_sec = -1", "verifier.timeout_sec must be more than 0, got -1"],
    ['environment.memory = "2GB"', 'environment.memory must be a size such as "2G"'],
    ['environment = { memory = "2G", memory_mb = 1 }', "memory must agree with memory_mb"],
    ['environment.network_mode = "off"', "must be one of public, no-network, allowlist"],
    ['agent.allowed_hosts = ["example.com"]', "agent.allowed_hosts needs network_mode"],
    ['agent.allowed_hosts = ["example.com:80"]', "no URL or port"],
    ["verifier.env.A = 1", "verifier.env.A must be a string, got 1"],
    ['artifacts = ["../x"]', "artifacts.0.source"],
    ['task.name = "plain"', 'task.name must be "org/name"'],
    ["[task]", "task.name is missing"],
    ["\n[agent", "task.toml:2:"],
  ])("is rejected for %j", (toml, message) => {
    expect(() => loadFixture({ "task.toml": toml })).toThrow(InputError);
    expect(() => loadFixture({ "task.toml": toml })).toThrow(message);
  });

  test.each([
    ["task.toml", null, "is missing"],
    ["tests/test.sh", null, "is missing"],
    ["instruction.md", "# canary\n \n", "is empty"],
    ["instruction.md", Buffer.from("\ufeffhello", "utf16le"), "is not UTF-8"],
    ["instruction.md", Buffer.alloc(2 ** 20 + 1, "x"), "must be at most 1 MiB"],
  ])("is rejected for its %s (%#)", (file, content, message) => {
    expect(() => loadFixture({ [file]: content })).toThrow(`a/${file}: ${message}`);
  });

  test.each([
    ["tests/test.sh", "#!/bin/bash\r\ntrue\r\n", "has Windows line endings"],
    ["tests/test.sh", "#!/bin/bash\nwant=3\r\ntrue\r\n", "has Windows line endings"],
    ["solution/solve.sh", "#!/bin/bash\rtrue", "has Windows line endings (CRLF) or CR"],
    ["tests/test.sh", Buffer.from("\ufefftrue\n", "utf16le"), "is not UTF-8"],
    ["tests/test.sh", "\ufeff#!/bin/bash -e\ntrue\n", "has a byte-order mark"],
  ])("has a format problem in its %s (%#)", (file, content, message) => {
    expect(loadFixture({ [file]: content }).findTaskFormatProblems()).toEqual([
      expect.stringContaining(`a/${file}: ${message}`),
    ]);
  });

  test.each(["\ufeff#!/usr/bin/env bash\ntrue\n", "#!/bin/bash\ncat <<E\na\r\nE\n"])(
    "accepts a script that runs as intended: %j",
    (script) => expect(loadFixture({ "tests/test.sh": script }).findTaskFormatProblems()).toEqual([]),
  );

  test("is rejected for a symlink to a path outside it, or for its size", () => {
    const dir = writePackageFixture(createNonAsciiTempDirectory(), { "environment/big": "" });
    symlinkSync("../instruction.md", join(dir, "tests/inside"));
    expect(loadTaskFromPackage(dir).dir).toBe(dir);
    symlinkSync(createNonAsciiTempDirectory(), join(dir, "tests/outside"));
    expect(() => loadTaskFromPackage(dir)).toThrow("tests/outside: is a symlink to a path outside");
    truncateSync(join(dir, "environment/big"), 2 ** 31);
    expect(() => loadTaskFromPackage(dir)).toThrow("1 GiB");
  });
});
