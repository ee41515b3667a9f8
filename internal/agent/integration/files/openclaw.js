export default {
  id: "clawrun",
  name: "clawrun",
  description: "Runs commands in clawrun, and records file edits so that they can be undone",
  register(api) {
    // OpenClaw has no setting for its shell, and its own env block never replaces a variable.
    process.env.SHELL = shell;

    // The directory that the file tools start from, in OpenClaw's order.
    const entry = ({ agentId, sessionKey }) => sessionKey && api.runtime.agent.session?.getSessionEntry?.({ agentId, sessionKey });
    const directory = ({ agentId, sessionKey, workspaceDir }) => {
      const { agent } = api.runtime;
      const session = entry({ agentId, sessionKey });
      const agents = api.config?.agents;
      const named = session?.spawnedCwd ?? agents?.entries?.[agentId]?.cwd ?? agents?.defaults?.cwd;
      if (named) return named.replace(/^~(?=\/|$)/, process.env.HOME);
      return workspaceDir ?? workspaces.get(sessionKey) ?? agent.resolveAgentWorkspaceDir(api.config, agentId);
    };
    // A model chooses its subagent's directory, so that decides no workspace: the first session's does.
    const start = (context, depth = 0) => {
      const parent = depth < 16 && entry(context)?.spawnedCwd && entry(context).spawnedBy;
      return parent ? start({ agentId: /^agent:([^:]+):/.exec(parent)?.[1] ?? context.agentId, sessionKey: parent }, depth + 1) : directory(context);
    };
    const session = (context) => context.sessionKey ?? context.sessionId;
    const about = (context) => ({ session_id: session(context), cwd: directory(context), workspace_cwd: start(context), prompt_id: context.runId });
    const ours = (event) => event.toolKind !== "code_mode_exec";
    const call = (event, context) => ({
      ...about(context),
      tool_name: event.toolName,
      tool_use_id: event.toolCallId,
      tool_input: { ...event.params, derivedPaths: event.derivedPaths },
      shell: process.env.SHELL,
    });

    // Only a message that came in through a channel is a person's. A scheduled turn, a subagent's and `openclaw agent` have none.
    api.on("before_dispatch", ({ content, sessionKey, senderId }) => {
      inbound.set(sessionKey, [...(inbound.get(sessionKey) ?? []).slice(-7), { typed: content?.trim(), senderId, sent: Date.now() }]);
    });
    // Whoever uses the gateway's own chat has its credentials.
    const isOwner = ({ channel, senderId }) =>
      channel === "webchat" || (api.config?.commands?.ownerAllowFrom ?? []).some((owner) => senderId && [senderId, `${channel}:${senderId}`].includes(String(owner)));
    const origin = (prompt, context) => {
      if (context.trigger !== "user" || (context.inputProvenance?.kind ?? "external_user") !== "external_user") return {};
      const waiting = inbound.get(context.sessionKey) ?? [];
      const at = waiting.findIndex(({ typed, senderId }) => typed && senderId === context.senderId && prompt.trimEnd().endsWith(typed));
      if (at < 0) return {};
      const { typed, sent } = waiting.splice(0, at + 1).pop();
      if (waiting.length === 0) inbound.delete(context.sessionKey);
      return { typed, sent, source: isOwner(context) ? "user" : "guest" };
    };
    // This never throws, since OpenClaw would then block the prompt.
    const report = async (prompt, context) => {
      try {
        const { refusal, outcome } = await tell("UserPromptSubmit", { ...about(context), ...origin(prompt, context), prompt });
        if (refusal) api.logger.warn(refusal);
        return outcome;
      } catch (error) {
        api.logger.warn(`clawrun: ${error.message}`);
      }
    };
    // Each request is reported once, however often its prompt is built or tried.
    const begin = (prompt, context) => {
      const id = session(context);
      workspaces.set(context.sessionKey, context.workspaceDir);
      if (!context.runId || begun.get(id)?.runId !== context.runId) begun.set(id, { runId: context.runId, outcome: report(prompt, context) });
      if (begun.size > 1000) begun.delete(begun.keys().next().value);
      return begun.get(id).outcome;
    };
    api.on("before_prompt_build", async ({ prompt }, context) => ({ appendContext: await begin(prompt, context) }));
    api.on("before_agent_run", async ({ prompt }, context) => {
      await begin(prompt, context);
      return { outcome: "pass" };
    });
    api.on("resolve_exec_env", (_, context) => ({ CLAWRUN_SESSION: session(context) }));
    api.on("before_tool_call", async (event, context) => {
      if (!ours(event)) return;
      try {
        const { refusal, input, question } = await tell("PreToolUse", call(event, context));
        if (refusal) return { block: true, blockReason: refusal };
        if (question) {
          const description = `${question.slice(0, 200)}: ${event.params.command}`;
          return { params: input, requireApproval: { title: "Run a command that cannot be undone?", description, severity: "critical", allowedDecisions: ["allow-once", "deny"] } };
        }
        if (input) return { params: input };
      } catch (error) {
        return { block: true, blockReason: `clawrun: ${error.message}` };
      }
    });
    api.on("after_tool_call", async (event, context) => {
      if (!ours(event)) return;
      const { refusal } = await tell(event.error ? "PostToolUseFailure" : "PostToolUse", { ...call(event, context), tool_response: event.result });
      if (refusal) api.logger.warn(refusal);
    });
    api.on("agent_end", async (_, context) => {
      await tell("Stop", about(context));
      workspaces.delete(context.sessionKey);
    });
  },
};

const workspaces = new Map();
// OpenClaw loads one copy of a plugin for the messages that come in, and another for runs.
const { inbound, begun } = (globalThis[Symbol.for("clawrun.requests")] ??= { inbound: new Map(), begun: new Map() });
