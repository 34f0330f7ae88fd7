// deputy's extension for pi. It gives pi tools that first put each action to
// deputy, and deputy's MCP servers in place of the user's.
import { constants, readFileSync } from "node:fs";
import * as fs from "node:fs/promises";
import { dirname } from "node:path";
import * as sdk from "@earendil-works/pi-coding-agent";

const setup = JSON.parse(readFileSync(new URL("setup.json", import.meta.url), "utf8"));

const TAIL_BYTES = 8192;
const SERVER_START_MS = 30_000;
const SERVER_CALL_SECONDS = 24 * 60 * 60;
// Flags that Node has no names for.
const LINUX_O_PATH = 0o10000000;
const DARWIN_O_NOFOLLOW_ANY = 0x20000000;

// asker returns a function that sends deputy a request, and throws if it is refused.
// A text dialog is the one exchange that RPC mode gives an extension.
function asker(ctx, call, tool, signal) {
  return async (kind, text, more) => {
    const answer = await ctx.ui.input("deputy", JSON.stringify({ call, tool, kind, text, ...more }), { signal });
    const decision = JSON.parse(answer ?? "{}");
    if (!decision.allow) throw new Error(decision.message || "This was not allowed.");
    return decision;
  };
}

// openExactly opens a path that held no symbolic link when it was allowed, and follows none that has appeared since.
async function openExactly(path, flags) {
  const creates = flags & constants.O_CREAT;
  flags |= constants.O_NONBLOCK | constants.O_NOCTTY;
  if (process.platform === "darwin") {
    if (creates) await fs.mkdir(dirname(path), { recursive: true });
    return fs.open(path, flags | DARWIN_O_NOFOLLOW_ANY);
  }
  const names = path.split("/").slice(1);
  let folder = await fs.open("/", LINUX_O_PATH);
  const inFolder = (name) => `/proc/self/fd/${folder.fd}/${name}`;
  try {
    for (const name of names.slice(0, -1)) {
      if (creates) await fs.mkdir(inFolder(name)).catch(() => {}); // opening it tells what is wrong
      const next = await fs.open(inFolder(name), LINUX_O_PATH | constants.O_DIRECTORY | constants.O_NOFOLLOW);
      await folder.close();
      folder = next;
    }
    return await fs.open(inFolder(names.at(-1)), flags | constants.O_NOFOLLOW);
  } catch (error) {
    error.message = error.message.replace(error.path, () => path);
    throw error;
  } finally {
    await folder.close();
  }
}

async function withFile(path, flags, use) {
  const file = await openExactly(path, flags);
  try {
    if (!(await file.stat()).isFile()) throw new Error(`${path} is not a regular file.`);
    return await use(file);
  } finally {
    await file.close();
  }
}

// fileOperations decide on the paths that pi opens, which may be other spellings than the model gave.
function fileOperations(ask) {
  const readable = async (path) => (await ask("read", path)).path;
  const allowed = new Map();
  const writable = async (path) => {
    if (!allowed.has(path)) allowed.set(path, (await ask("write", path)).path);
    return allowed.get(path);
  };
  return {
    writable,
    access: async (path) => fs.access(await readable(path)),
    readFile: async (path) => withFile(await readable(path), constants.O_RDONLY, (file) => file.readFile()),
    detectImageMimeType: async (path) =>
      withFile(await readable(path), constants.O_RDONLY, (file) => sdk.detectSupportedImageMimeTypeFromFile(`/dev/fd/${file.fd}`)),
    mkdir: async () => {}, // writeFile makes the folders, once it is allowed
    writeFile: async (path, content) =>
      withFile(await writable(path), constants.O_WRONLY | constants.O_CREAT | constants.O_TRUNC, (file) => file.writeFile(content)),
  };
}

// editOperations ask to write before the file is read, since it may change while someone is asked.
function editOperations(ask) {
  const files = fileOperations(ask);
  return { ...files, access: (path) => files.access(path).then(() => files.writable(path)) };
}

function shellOperations(ask) {
  const shell = sdk.createLocalBashOperations({ shellPath: setup.shell });
  return {
    async exec(command, cwd, options) {
      await ask("command", command);
      let tail = Buffer.alloc(0);
      const onData = (data) => {
        tail = Buffer.concat([tail, data]).subarray(-TAIL_BYTES);
        options.onData(data);
      };
      const result = await shell.exec(command, cwd, { ...options, onData });
      if (result.exitCode !== 0) options.onData(Buffer.from((await ask("hint", tail.toString())).message));
      return result;
    },
  };
}

function registerTools(pi) {
  for (const [define, operations] of [
    [sdk.createReadToolDefinition, fileOperations],
    [sdk.createWriteToolDefinition, fileOperations],
    [sdk.createEditToolDefinition, editOperations],
    [sdk.createBashToolDefinition, shellOperations],
  ]) {
    const tool = define(setup.dir);
    pi.registerTool({
      ...tool,
      execute: (call, input, signal, onUpdate, ctx) =>
        define(setup.dir, { operations: operations(asker(ctx, call, tool.name, signal)) }).execute(call, input, signal, onUpdate, ctx),
    });
  }
  pi.registerTool({
    name: "ask",
    label: "ask",
    description: "Ask whoever gave you this task a question, and wait for the answer. Use it only when you cannot go on otherwise.",
    parameters: {
      type: "object",
      properties: { question: { type: "string" }, options: { type: "array", items: { type: "string" } } },
      required: ["question"],
    },
    async execute(call, { question, options = [] }, signal, _onUpdate, ctx) {
      const { message } = await asker(ctx, call, "ask", signal)("question", question, { options: options.map((label) => ({ label })) });
      return { content: [{ type: "text", text: message || "Yes." }], details: {} };
    },
  });
}

async function registerServers(pi) {
  const servers = setup.servers.map(({ name, ...config }) => ({
    name,
    source: "deputy",
    config: { ...config, cwd: setup.dir, exposure: "direct", timeout: SERVER_CALL_SECONDS },
  }));
  await sdk.createMcpExtension({ loadConfig: () => ({ servers, errors: [] }), logPath: setup.serverLog, startupWaitMs: SERVER_START_MS })(pi);
  // This follows pi's own wait for the servers, after which it would carry on without them.
  pi.on("before_agent_start", () => {
    for (const { name } of servers) {
      if (!pi.getActiveTools().some((tool) => tool.startsWith(`mcp__${name.replaceAll("-", "_")}__`))) {
        console.error(`the MCP server ${name} did not start`);
        process.exit(1);
      }
    }
  });
}

export default async function (pi) {
  registerTools(pi);
  if (setup.servers) await registerServers(pi);
  // deputy puts a space before each message, so that none is taken for a command. Skills are expanded after this hook.
  pi.on("input", ({ text }) => ({ action: "transform", text: text.startsWith(" /skill:") ? text : text.slice(1) }));
  // Warming calls the model outside any turn.
  pi.on("cache_warming_decision", () => ({ action: "stop" }));
  pi.on("session_start", (_event, ctx) => ctx.ui.setStatus("deputy", sdk.VERSION));
}
