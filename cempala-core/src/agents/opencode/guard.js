// OpenCode's file tools follow symlinks past its own rules. This plugin judges the real path, by the `terms` that
// Cempala puts above it.
import fs from "node:fs";
import path from "node:path";

const isInside = (file, folder) => {
  const below = path.relative(folder, file);
  return below.split(path.sep)[0] !== ".." && !path.isAbsolute(below);
};

// Throws for a link to nothing, which a write would follow.
const realPath = (file) =>
  fs.lstatSync(file, { throwIfNoEntry: false })
    ? fs.realpathSync.native(file)
    : path.join(realPath(path.dirname(file)), path.basename(file));

const mayRead = (file) =>
  [...terms.readable, ...terms.writable].some((folder) => isInside(file, folder)) ||
  ![...terms.hidden, "/proc"].some((root) => isInside(file, root) || isInside(root, file));

// What git or a later OpenCode session would execute is off limits.
const mayWrite = (file) =>
  terms.writable.some(
    (folder) =>
      isInside(file, folder) && !/(^|[\\/])(\.git|\.opencode|opencode\.jsonc?)([\\/]|$)/i.test(path.relative(folder, file)),
  );

const tell = (event) => process.stdout.write(`${JSON.stringify(event)}\n`);
const note = (text) => tell({ type: "cempala_note", part: { text } });

// OpenCode's notice of a retry has the provider's words, but not the status that says what kind of failure it was.
let lastStatus;
globalThis.fetch = new Proxy(globalThis.fetch, {
  async apply(fetch, self, request) {
    lastStatus = undefined;
    const response = await Reflect.apply(fetch, self, request);
    if (!response.ok) lastStatus = response.status;
    return response;
  },
});

export const Guard = async () => ({
  // OpenCode prints no final event and no retry, and the summary that compacts a conversation looks like an answer.
  event: async ({ event: { type, properties } }) => {
    if (type === "session.status" && properties.status.type === "idle") {
      tell({ type: "cempala_idle" });
    } else if (type === "session.status" && properties.status.type === "retry") {
      const { message, next } = properties.status;
      tell({ type: "cempala_retry", retry: { message, next, status: lastStatus } });
    } else if (type === "message.updated" && properties.info.summary === true) {
      tell({ type: "cempala_summary", messageID: properties.info.id });
    }
  },
  // OpenCode silently drops a variant that the model does not have, and images that it is not known to take.
  "chat.params": async ({ agent, model, message }) => {
    if (agent !== terms.agent) return;
    const variant = message.model?.variant ?? message.variant;
    if (variant && model.variants && !Object.hasOwn(model.variants, variant)) {
      const known = Object.keys(model.variants).join(", ") || "none";
      note(`OpenCode ignored the effort "${variant}", as the variants of ${model.id} are: ${known}.`);
    }
    if (terms.hasImages && model.capabilities?.input?.image === false) {
      note(`The model did not see the attachments, as OpenCode does not list images among the inputs of ${model.id}.`);
    }
  },
  "tool.execute.before": async ({ tool }, { args }) => {
    if (tool.startsWith("cempala_")) return;
    const patched = String(args.patchText ?? "").matchAll(/\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)/g);
    const named = [args.filePath, args.path, ...Array.from(patched, (match) => match[1].trim())];
    const isAllowed = ["read", "grep", "glob", "list"].includes(tool) ? mayRead : mayWrite;
    for (const name of named.filter((name) => typeof name === "string")) {
      // The tools differ in whether `link/..` is tidied away before the system sees it.
      const hasParent = name.split(/[\\/]/).includes("..");
      const spellings = [path.resolve(terms.cwd, name), ...(hasParent && path.isAbsolute(name) ? [name] : [])];
      if (!spellings.every((spelling) => isAllowed(realPath(spelling)))) {
        throw new Error(`Cempala prevents you from using this path: ${name}`);
      }
    }
  },
});
