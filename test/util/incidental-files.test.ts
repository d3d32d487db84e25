import { expect, it } from "vitest";
import { isOsEditorOrCacheFile } from "../../recipe/util/incidental-files.ts";

it.each([".DS_Store", "a/._b.sh", "desktop.ini", ".test.sh.swp", "test.sh~", "#test.sh#", "a/__pycache__/b.pyc"])(
  "%s is incidental",
  (path) => expect(isOsEditorOrCacheFile(path)).toBe(true),
);

it.each(["test.sh", ".gitignore", ".env", "data.swp", "a~b", "__init__.py", "DS_Store", ".git/HEAD"])(
  "%s is not incidental",
  (path) => expect(isOsEditorOrCacheFile(path)).toBe(false),
);
