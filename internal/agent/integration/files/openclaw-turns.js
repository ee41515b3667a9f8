
// The rest supervises turns, and runs only once the hook has said that the profile asks for it.
import { spawn, spawnSync } from "node:child_process";
import { mkdtempSync, writeFileSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";

// These match the most that a profile can ask for in one run, and bound a provider's outage across sessions.
const mostLaterTurns = 8;
const mostEachMinute = 10;
const laterMark = /\[clawrun wrote this, and the user did not: turn ([0-9a-f-]{36})\]\s*$/;
const isGateway = process.argv.includes("gateway");
const isOneShot = process.argv.includes("agent") && process.argv.includes("--local");

const { laterTurns, stale, started } = (globalThis[Symbol.for("clawrun.turns")] ??= { laterTurns: inherited(), stale: new Set(), started: [] });

// With no gateway, each turn has a process of its own.
function inherited() {
  const text = process.env.CLAWRUN_LATER_TURN;
  delete process.env.CLAWRUN_LATER_TURN;
  return new Map(text ? [JSON.parse(text)] : []);
}

// Returns undefined unless clawrun wrote the prompt. Its turn is stale if the session has moved on, or the gateway has restarted.
function laterTurn(prompt, context, before) {
  const token = !context.senderId && laterMark.exec(prompt)?.[1];
  if (!token) return;
  const turn = laterTurns.get(token);
  laterTurns.delete(token);
  const isNext = turn && turn.sessionKey === context.sessionKey && (!before || before.request === turn.request);
  return isNext ? { request: turn.request, count: turn.count, sentBack: true, mayContinue: true } : { stale: true };
}

function canContinue(turn) {
  while (started[0] < Date.now() - 60_000) started.shift();
  return Boolean(turn.mayContinue) && (isGateway || isOneShot) && turn.count < mostLaterTurns && started.length < mostEachMinute;
}

// With cannot_continue the hook only records, so nothing is rolled back for a turn that cannot follow.
function stopEvent(turn, reply, error) {
  return ["Stop", { ...turn.about, last_assistant_message: reply, error, stop_hook_active: Boolean(turn.sentBack), cannot_continue: !canContinue(turn) }];
}

// agent_end comes after each of OpenClaw's own tries, and before its stock fallback, so only this event tells how the run ended.
function watch(api, turn, context) {
  turn.unwatch = api.runtime.events.onAgentEvent(({ runId, stream, data }) => {
    if (runId !== turn.runId || stream !== "lifecycle" || !data.executionSettled) return;
    turn.unwatch();
    // A one-shot process waits for no promise.
    if (isOneShot) process.once("exit", () => finishNow(turn, context, data));
    else finish(api, turn, context, data).catch((error) => api.logger.warn(`clawrun: ${error.message}`));
  });
}

// Returns the hook's event for a run's end. SessionEnd ends a turn that is not to be judged.
function ending(turn, { aborted, stopReason, timeoutPhase, yielded, error, terminalReply, terminalReceipt }) {
  const timedOut = stopReason === "timeout" || Boolean(timeoutPhase);
  const reply = terminalReply?.text ?? (terminalReply ? "" : turn.reply ?? "");
  const meantSilence = !reply && !error && (terminalReply?.disposition === "silent" || terminalReceipt?.sourceReplyDelivered);
  if (!timedOut && (aborted || yielded || meantSilence)) return ["SessionEnd", turn.about];
  return stopEvent(turn, reply, timedOut ? `the run timed out: ${error ?? "no reply"}` : error);
}

// What before_agent_finalize has heard stands, unless the user has stopped the run since.
const standing = (turn, event) => ("last_assistant_message" in event ? turn.verdict : undefined);

function announce(api, turn, { refusal, notice }) {
  turn.notice = refusal ?? notice;
  if (turn.notice) api.logger.warn(turn.notice);
}

async function finish(api, turn, context, end) {
  const [name, event] = ending(turn, end);
  const verdict = standing(turn, event) ?? (await tell(name, event));
  announce(api, turn, verdict);
  if (!verdict.sendBack) return;
  const { token, argv } = prepareLaterTurn(turn, context, verdict.sendBack);
  // Other channels hear a reply only if it is delivered.
  if (context.channel && context.channel !== "webchat") argv.push("--deliver");
  const child = spawn("/bin/sh", ["-ec", feedMessage, ...argv], { detached: true, stdio: ["ignore", "ignore", "pipe"] });
  let said = "";
  child.stderr.on("data", (text) => (said = (said + text).slice(-500)));
  child.on("error", (error) => (said = error.message));
  child.on("close", () => {
    if (laterTurns.delete(token)) announce(api, turn, { refusal: `clawrun: the agent could not be sent back (${said.trim()}); send the request again` });
  });
  child.unref();
}

function tellNow(hook_event_name, event) {
  const { status, stdout, stderr, error } = spawnSync(program, ["hook", agent], { input: JSON.stringify({ hook_event_name, ...event }), encoding: "utf8" });
  return status === 0 ? understand(stdout) : { refusal: stderr?.trim() || `clawrun: ${error?.message ?? "its hook was ended"}` };
}

// The command returns when its last turn has ended, so that whatever follows it finds the work done.
function finishNow(turn, context, end) {
  const [name, event] = ending(turn, end);
  const { refusal, notice, sendBack } = standing(turn, event) ?? tellNow(name, event);
  if (refusal ?? notice) writeSync(2, `${refusal ?? notice}\n`);
  if (!sendBack) return;
  const { token, argv } = prepareLaterTurn(turn, context, sendBack);
  const isKept = (word) => /^--(model|thinking|timeout|agent|channel|reply-[a-z]+)$/.test(word);
  const kept = process.argv.filter((word, i, all) => word === "--deliver" || isKept(word.split("=")[0]) || isKept(all[i - 1]));
  // With --json, stdout has its one document already.
  const script = process.argv.includes("--json") ? `${feedMessage} >&2` : feedMessage;
  // OpenClaw keeps its state locked for as long as this program runs, so the next turn takes its place.
  process.execve("/bin/sh", ["sh", "-ec", script, ...argv, "--local", ...kept], { ...process.env, CLAWRUN_LATER_TURN: JSON.stringify([token, laterTurns.get(token)]) });
}

// The message goes by stdin, since a check's output does not belong on a command line.
const feedMessage = 'exec <"$0/message"; rm -r "$0"; exec "$@" --message-file /dev/stdin';

// Returns the turn's token, and the arguments of feedMessage.
function prepareLaterTurn(turn, { sessionKey }, reason) {
  const token = crypto.randomUUID();
  const dir = mkdtempSync(`${tmpdir()}/clawrun-turn-`);
  writeFileSync(`${dir}/message`, `${reason}\n\n[clawrun wrote this, and the user did not: turn ${token}]`);
  laterTurns.set(token, { sessionKey, request: turn.request, count: turn.count + 1 });
  started.push(Date.now());
  return { token, argv: [dir, process.execPath, process.argv[1], "agent", "--session-key", sessionKey] };
}

// OpenClaw ignores a revision once a tool may have changed something. The verdict is then kept for a later turn.
async function finalize(turn, { lastAssistantMessage }) {
  if (!turn?.unwatch) return;
  const verdict = (turn.verdict = await tell(...stopEvent(turn, lastAssistantMessage)));
  if (!verdict.sendBack) return;
  turn.sentBack = true;
  return { action: "revise", reason: verdict.sendBack };
}

function lastReply(messages = []) {
  const { role, content } = messages.at(-1) ?? {};
  if (role !== "assistant") return "";
  return Array.isArray(content) ? content.map((part) => (part.type === "text" ? part.text : "")).join("") : content;
}
