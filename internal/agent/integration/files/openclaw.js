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
    const current = (context) => (begun.get(session(context))?.runId === context.runId ? begun.get(session(context)) : undefined);
    // A later turn goes by the ID of the request that it continues.
    const about = (context) => ({ session_id: session(context), cwd: directory(context), workspace_cwd: start(context), prompt_id: current(context)?.request ?? context.runId });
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
    const isExternal = ({ trigger, inputProvenance }) => trigger === "user" && (inputProvenance?.kind ?? "external_user") === "external_user";
    const origin = (prompt, context) => {
      if (!isExternal(context)) return {};
      const waiting = inbound.get(context.sessionKey) ?? [];
      const at = waiting.findIndex(({ typed, senderId }) => typed && senderId === context.senderId && prompt.trimEnd().endsWith(typed));
      if (at < 0) return {};
      const { typed, sent } = waiting.splice(0, at + 1).pop();
      if (waiting.length === 0) inbound.delete(context.sessionKey);
      return { typed, sent, source: isOwner(context) ? "user" : "guest" };
    };
    // This never throws, since OpenClaw would then block the prompt.
    const report = async (turn, prompt, context, notice) => {
      try {
        // clawrun's own words are not reported, so they begin no run and answer no hold.
        const { refusal, outcome, supervised } = turn.count > 0 ? { supervised: true } : await tell("UserPromptSubmit", { ...about(context), ...origin(prompt, context), prompt });
        if (refusal) api.logger.warn(refusal);
        // A heartbeat or a subagent does not do the whole of a request, so it is not judged.
        if (supervised && (context.trigger === "cron" || (isExternal(context) && !entry(context)?.spawnedBy))) {
          turn.about = about(context);
          // A later turn has the owner's tools, so it continues nobody else's.
          turn.mayContinue ??= isExternal(context) && context.sessionKey && (isOwner(context) || !(context.channel || context.senderId));
          watch(api, turn, context);
        }
        return [notice, outcome].filter(Boolean).join("\n") || undefined;
      } catch (error) {
        api.logger.warn(`clawrun: ${error.message}`);
      }
    };
    // Each request is reported once, however often its prompt is built or tried.
    const begin = (prompt, context) => {
      const id = session(context);
      workspaces.set(context.sessionKey, context.workspaceDir);
      const before = begun.get(id);
      if (!context.runId || before?.runId !== context.runId) {
        const turn = { runId: context.runId, request: context.runId, count: 0, ...laterTurn(prompt, context, before) };
        if (turn.stale) return void stale.add(context.runId);
        before?.unwatch?.();
        begun.set(id, turn);
        turn.outcome = report(turn, prompt, context, turn.count === 0 && before?.notice);
      }
      const turn = begun.get(id);
      // Another pass has taken up what the hook said of the last one.
      if (turn.verdict) announce(api, turn, turn.verdict);
      turn.verdict = undefined;
      if (begun.size > 1000) begun.delete(begun.keys().next().value);
      return turn.outcome;
    };
    api.on("before_prompt_build", async ({ prompt }, context) => ({ appendContext: await begin(prompt, context) }));
    api.on("before_agent_run", async ({ prompt }, context) => {
      if (!stale.has(context.runId)) await begin(prompt, context);
      return stale.has(context.runId) ? { outcome: "block", reason: "stale turn", message: "clawrun dropped a turn of its own, since the conversation has moved on." } : { outcome: "pass" };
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
    // OpenClaw streams no reply while this hook is registered, so it is left out unless the supervisor is on.
    if (revises) api.on("before_agent_finalize", (event, context) => finalize(current(context), event), { timeoutMs: 600_000 });
    api.on("agent_end", async ({ messages }, context) => {
      const turn = current(context);
      if (turn?.unwatch) turn.reply = lastReply(messages);
      else if (!stale.delete(context.runId)) await tell("SessionEnd", about(context));
      workspaces.delete(context.sessionKey);
    });
  },
};

const workspaces = new Map();
// OpenClaw loads one copy of a plugin for the messages that come in, and another for runs.
const { inbound, begun } = (globalThis[Symbol.for("clawrun.requests")] ??= { inbound: new Map(), begun: new Map() });
