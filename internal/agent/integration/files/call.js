// Written by `clawrun setup`, and replaced when that is run again.
import { execFile } from "node:child_process";

const { program, agent, shell } = SETTINGS;

// Some events are not awaited by the agent, and must still arrive in order.
const queues = new Map();

// Resolves to any of { refusal, input, question, outcome, supervised, sendBack, notice }, and never rejects.
function tell(name, event) {
  const id = event.session_id;
  const told = Promise.resolve(queues.get(id))
    .then(() => send(name, event))
    .then(understand)
    .catch((error) => ({ refusal: error.said || `clawrun: ${error.message}` }));
  queues.set(id, told);
  return told.finally(() => queues.get(id) === told && queues.delete(id));
}

function understand(output) {
  const { hookSpecificOutput: said = {}, supervised, decision, reason, systemMessage: notice } = output ? JSON.parse(output) : {};
  const sendBack = decision === "block" ? reason : undefined;
  return { input: said.updatedInput, question: said.permissionDecisionReason, outcome: said.additionalContext, supervised, sendBack, notice };
}

function send(hook_event_name, event) {
  return new Promise((resolve, reject) => {
    const text = JSON.stringify({ hook_event_name, ...event });
    const hook = execFile(program, ["hook", agent], (error, output, said) => (error ? reject(Object.assign(error, { said: said?.trim() })) : resolve(output)));
    hook.stdin.on("error", () => {}); // its exit tells
    hook.stdin.end(text);
  });
}

