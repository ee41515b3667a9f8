export default {
  id: "clawrun",
  name: "clawrun",
  description: "Runs commands in clawrun, and records file edits so that they can be undone",
  register(api) {
    // OpenClaw has no setting for its shell, and its own env block never replaces a variable.
    process.env.SHELL = shell;

    // The directory that the file tools start from, in OpenClaw's order.
    const directory = ({ agentId, sessionKey, workspaceDir }) => {
      const { agent } = api.runtime;
      const session = sessionKey && agent.session?.getSessionEntry?.({ agentId, sessionKey });
      const agents = api.config?.agents;
      const named = session?.spawnedCwd ?? agents?.entries?.[agentId]?.cwd ?? agents?.defaults?.cwd;
      if (named) return named.replace(/^~(?=\/|$)/, process.env.HOME);
      return workspaceDir ?? workspaces.get(sessionKey) ?? agent.resolveAgentWorkspaceDir(api.config, agentId);
    };
    const session = (context) => context.sessionKey ?? context.sessionId;
    const about = (context) => ({ session_id: session(context), cwd: directory(context), prompt_id: context.runId });
    const ours = (event) => event.toolKind !== "code_mode_exec";
    const call = (event, context) => ({
      ...about(context),
      tool_name: event.toolName,
      tool_use_id: event.toolCallId,
      tool_input: { ...event.params, derivedPaths: event.derivedPaths },
      shell: process.env.SHELL,
    });

    api.on("before_agent_run", async ({ prompt }, context) => {
      workspaces.set(context.sessionKey, context.workspaceDir);
      await tell("UserPromptSubmit", { ...about(context), prompt });
      return { outcome: "pass" };
    });
    api.on("resolve_exec_env", (_, context) => ({ CLAWRUN_SESSION: session(context) }));
    api.on("before_tool_call", async (event, context) => {
      const blockReason = ours(event) && (await tell("PreToolUse", call(event, context)));
      if (blockReason) return { block: true, blockReason };
    });
    api.on("after_tool_call", async (event, context) => {
      const warning = ours(event) && (await tell(event.error ? "PostToolUseFailure" : "PostToolUse", { ...call(event, context), tool_response: event.result }));
      if (warning) api.logger.warn(warning);
    });
    api.on("agent_end", async (_, context) => {
      await tell("Stop", about(context));
      workspaces.delete(context.sessionKey);
    });
  },
};

const workspaces = new Map();
