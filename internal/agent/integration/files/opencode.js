export const Clawrun = async ({ directory }) => {
  // A subagent's work is part of the request that started it.
  const parents = new Map();
  const top = (id) => (parents.has(id) ? top(parents.get(id)) : id);
  const about = (id) => ({ session_id: top(id), cwd: directory });
  const call = (input, args) => ({ ...about(input.sessionID), tool_name: input.tool, tool_use_id: input.callID, tool_input: args });
  let configured;
  return {
    config: async (config) => void (configured = config.shell),
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const prompt = parts.filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text).join("\n");
      if (parents.has(sessionID)) return;
      const { outcome } = await tell("UserPromptSubmit", { ...about(sessionID), prompt_id: message.id, prompt });
      if (outcome) parts.findLast((part) => part.type === "text" && !part.synthetic).text += `\n\n${outcome}`;
    },
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.CLAWRUN_SESSION = top(sessionID);
    },
    "tool.execute.before": async (input, { args }) => {
      const { refusal } = await tell("PreToolUse", { ...call(input, args), shell: configured ?? "" });
      if (refusal) throw new Error(refusal);
    },
    "tool.execute.after": async (input, output) => {
      const { refusal: warning } = await tell("PostToolUse", { ...call(input, input.args), tool_response: output.output ?? output.content });
      if (warning) output.output += `\n${warning}`;
    },
    event: async ({ event: { type, properties } }) => {
      const { info, part, sessionID } = properties ?? {};
      if (type === "session.created" && info.parentID) parents.set(info.id, info.parentID);
      if (type === "session.idle" && !parents.has(sessionID)) await tell("Stop", about(sessionID));
      if (part?.state?.status === "error") await tell("PostToolUseFailure", call(part, part.state.input));
    },
  };
};
