// It passes OpenCode's events to `cempala hook`, which decides. Whatever fails here, OpenCode goes on.
import { execFile } from "node:child_process";

const EDIT_TOOLS = ["edit", "write", "multiedit", "apply_patch", "patch"];
const TIME_LIMIT_MS = 10_000;

export const Cempala = async ({ client, directory }) => {
  // Only the terminal interface runs plugins in a worker thread; `run`, `serve` and the rest have no known user.
  const attended = globalThis.Bun?.isMainThread === false;
  const subagents = new Set();
  const busy = new Set();
  let lastPrompted;

  const hook = (event, fields, timeout = TIME_LIMIT_MS) =>
    new Promise((resolve) => {
      const words = ["hook", "opencode", event, ...terms.stateFolder];
      const child = execFile(terms.binary, words, { timeout, windowsHide: true }, (_, output) => resolve(output));
      child.stdin.on("error", () => {});
      const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
      child.stdin.end(JSON.stringify({ pid: process.pid, directory, attended, ...fields }, wellFormed));
    })
      .then(JSON.parse)
      .catch(() => ({}));

  const standBy = async (session) => {
    const { wake } = await hook("idle", { session }, 0);
    if (!wake) return;
    // Without them the turn would run as the default agent, which may be allowed more than the user's choice.
    const { agent, model, variant } = lastPrompted;
    const body = { agent, model, variant, parts: [{ type: "text", text: wake }] };
    await client.session.promptAsync({ path: { id: session }, body });
  };

  return {
    "chat.message": async ({ sessionID, variant }, { message, parts }) => {
      if (subagents.has(sessionID)) return;
      lastPrompted = { sessionID, agent: message.agent, model: message.model, variant };
      const prompt = parts.find((part) => part.type === "text" && !part.synthetic)?.text;
      const { context } = await hook("turn", { session: sessionID, prompt });
      if (!context) return;
      // Parts are ordered by id.
      const id = `${parts.at(-1)?.id ?? "prt_"}cempala`;
      parts.push({ id, sessionID, messageID: message.id, type: "text", text: context, synthetic: true });
    },

    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (!EDIT_TOOLS.includes(tool)) return;
      const { refusal } = await hook("edit", { session: sessionID, filePath: args?.filePath, patchText: args?.patchText });
      if (refusal) throw new Error(refusal);
    },

    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) subagents.add(properties.info.id);
      if (type !== "session.status") return;
      if (properties.status.type !== "idle") busy.add(properties.sessionID);
      else if (busy.delete(properties.sessionID) && busy.size === 0 && attended && lastPrompted) {
        standBy(lastPrompted.sessionID).catch(() => {});
      }
    },
  };
};
