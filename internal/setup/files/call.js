// Written by `clawrun setup`, and replaced when that is run again.
import { execFile } from "node:child_process";

const { program, agent, shell } = SETTINGS;

// Some events are not awaited by the agent, and must still arrive in order.
const queues = new Map();

// Resolves to the reason for a refusal, or to nothing.
function tell(name, event) {
  const id = event.session_id;
  const told = Promise.resolve(queues.get(id)).then(() => send(name, event));
  queues.set(id, told);
  return told.finally(() => queues.get(id) === told && queues.delete(id));
}

function send(hook_event_name, event) {
  return new Promise((resolve) => {
    const hook = execFile(program, ["hook", agent], (error, _, said) => resolve(error && (said.trim() || `clawrun: ${error.message}`)));
    hook.stdin.on("error", () => {}); // its exit tells
    hook.stdin.end(JSON.stringify({ hook_event_name, ...event }));
  });
}

