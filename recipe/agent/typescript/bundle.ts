import { createRequire, SourceMap } from "node:module";
import { posix } from "node:path";
import type { BuildFailure, Loader, Plugin } from "esbuild";
import { decodeUtf8Text, type Harness } from "../../harness/harness.ts";
import { getErrorMessage, VoidError } from "../../util/errors.ts";
import { LruCache } from "../../util/lru-cache.ts";
import { BUNDLE_MODULE_NAME } from "./isolate/protocol.ts";

export const ENTRY_FILE = "harness.ts";

interface HarnessBundle {
  kind: "bundle";
  /** One ES module, with no imports. */
  code: string;
  /** Every file of the harness, as text. */
  texts: Record<string, string>;
  /** Rewrites an error's stack to name the harness's own files and lines. */
  applySourceMapToStackTrace(error: string): string;
}

type BundleResult = HarnessBundle | { kind: "problem"; problem: string };

const LOADERS: Record<string, Loader> = { ".ts": "ts", ".mts": "ts", ".js": "js", ".mjs": "js", ".json": "json" };
/** esbuild follows a module's last sourceMappingURL, and the harness's own could name a host file. */
const NO_SOURCE_MAP = "\n//# sourceMappingURL=data:,{}";
const bundleCache = new LruCache<string, Promise<BundleResult>>(16);

/** Bundles a harness from its files in memory. No import reaches the disk. */
export function bundleHarness(harness: Harness): Promise<BundleResult> {
  const result = bundleCache.get(harness.id) ?? bundleHarnessWithEsbuild(harness);
  bundleCache.set(harness.id, result);
  result.catch(() => bundleCache.delete(harness.id));
  return result;
}

async function bundleHarnessWithEsbuild(harness: Harness): Promise<BundleResult> {
  if (!harness.files.has(ENTRY_FILE)) return { kind: "problem", problem: `there is no ${ENTRY_FILE}` };
  const texts = new Map(
    [...harness.files].map(([path, bytes]) => [path, decodeUtf8Text(bytes).replaceAll("\r\n", "\n")]),
  );
  // `import` would first scan this large CommonJS module for its named exports.
  const esbuild: typeof import("esbuild") = createRequire(import.meta.url)("esbuild");
  try {
    const { outputFiles } = await esbuild.build({
      entryPoints: [`./${ENTRY_FILE}`],
      outfile: BUNDLE_MODULE_NAME,
      bundle: true,
      write: false,
      format: "esm",
      platform: "neutral",
      target: "es2023",
      sourcemap: "external",
      sourcesContent: false,
      tsconfigRaw: {},
      logLevel: "silent",
      plugins: [createInMemoryEsbuildPlugin(texts)],
    });
    const getOutputFileText = (extension: string) =>
      outputFiles.find(({ path }) => path.endsWith(extension))?.text ?? "";
    const sourceMap = getOutputFileText(".map");
    return {
      kind: "bundle",
      code: getOutputFileText(".js"),
      texts: Object.fromEntries(texts),
      applySourceMapToStackTrace: (error) => mapStackPositionsToSource(error, new SourceMap(JSON.parse(sourceMap))),
    };
  } catch (error) {
    const { errors } = error as Partial<BuildFailure>;
    if (!errors) {
      // esbuild's process may have died, and it restarts only after `stop`.
      await esbuild.stop();
      throw new VoidError("sandbox", `the bundler failed: ${getErrorMessage(error)}`);
    }
    const lines = errors.slice(0, 10).map(({ location, text }) => {
      return location ? `${stripEsbuildNamespacePrefix(location.file)}:${location.line}: ${text}` : text;
    });
    return { kind: "problem", problem: lines.join("\n") };
  }
}

function createInMemoryEsbuildPlugin(texts: ReadonlyMap<string, string>): Plugin {
  return {
    name: "harness",
    setup(build) {
      build.onResolve({ filter: /^/ }, ({ path, importer }) => {
        const base = posix.join(posix.dirname(importer), path);
        const resolvedPath = [base, base.replace(/\.(m?)js$/, ".$1ts")]
          .concat([".ts", ".js", "/index.ts", "/index.js"].map((suffix) => base + suffix))
          .find((name) => texts.has(name));
        if (resolvedPath && path.startsWith(".")) return { path: resolvedPath, namespace: "harness" };
        const text = `cannot import "${path}": a harness imports only files in its own directory`;
        return { errors: [{ text }] };
      });
      build.onLoad({ filter: /^/ }, ({ path }) => {
        const loader = LOADERS[posix.extname(path)] ?? "text";
        const text = texts.get(path) ?? "";
        const hasSourceMapUrl = ["ts", "js"].includes(loader) && text.includes("sourceMappingURL");
        return { loader, contents: hasSourceMapUrl ? text + NO_SOURCE_MAP : text };
      });
    },
  };
}

function mapStackPositionsToSource(error: string, map: SourceMap): string {
  const positionPattern = new RegExp(`${BUNDLE_MODULE_NAME}:(\\d+):(\\d+)`, "g");
  return error.replace(positionPattern, (match, line, column) => {
    const entry = map.findEntry(Number(line) - 1, Number(column) - 1);
    if (!("originalSource" in entry)) return match;
    return `${stripEsbuildNamespacePrefix(entry.originalSource)}:${entry.originalLine + 1}`;
  });
}

function stripEsbuildNamespacePrefix(path: string): string {
  return path.replace(/^harness:/, "");
}
