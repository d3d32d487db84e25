/** Names that file managers, editors and Python create beside the files that a user wrote. */
const INCIDENTAL_NAME_PATTERN = new RegExp(
  `^(${[
    /\.DS_Store|\._.+|__MACOSX|Thumbs\.db|[Dd]esktop\.ini|.+:Zone\.Identifier/,
    /\..+\.sw[a-p]|.+~|\.#.+|#.+#|\.~lock\..+#|\.ipynb_checkpoints/,
    /__pycache__|\.(pytest|mypy|ruff)_cache/,
  ]
    .map((pattern) => pattern.source)
    .join("|")})$`,
);

/** Whether the relative `path` is, or is inside, such a file. These never change a content hash. */
export function isOsEditorOrCacheFile(path: string): boolean {
  return path.split("/").some((name) => INCIDENTAL_NAME_PATTERN.test(name));
}
