// A driver process for tests to kill. Arguments: KIND SCRATCH_DIR COMMAND [IMAGE].
// It prints the command's result as JSON, and closes the sandbox at the end of standard input.
import { text } from "node:stream/consumers";

const [kind, scratchDir, command, image] = process.argv.slice(2);
const { openBubblewrapSandbox, openDockerSandbox } = await import(`../../dist/recipe/sandbox/${kind}/sandbox.js`);
const spec = { mounts: [], workdir: "/tmp", env: {}, network: false, scratchDir, image };
const sandbox = await (openBubblewrapSandbox ?? openDockerSandbox)(spec);
console.log(JSON.stringify(await sandbox.exec(command, { signal: new AbortController().signal })));
await text(process.stdin);
await sandbox.close();
