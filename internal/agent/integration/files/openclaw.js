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

    api.on("before_agent_run", async ({ prompt }, context) => {
      workspaces.set(context.sessionKey, context.workspaceDir);
      // OpenClaw would block the prompt if this threw.
      try {
        const { refusal } = await tell("UserPromptSubmit", { ...about(context), prompt });
        if (refusal) api.logger.warn(refusal);
      } catch (error) {
        api.logger.warn(`clawrun: ${error.message}`);
      }
      return { outcome: "pass" };
    });
    api.on("resolve_exec_env", (_, context) => ({ CLAWRUN_SESSION: session(context) }));
    api.on("before_tool_call", async (event, context) => {
      if (!ours(event)) return;
      try {
        const { refusal, input } = await tell("PreToolUse", call(event, context));
        if (refusal) return { block: true, blockReason: refusal };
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
