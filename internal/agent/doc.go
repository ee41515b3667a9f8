// Package agent groups what clawrun knows about particular AI agents. It has no code of its own.
//
//   - launch has the table of what each agent needs, when `clawrun agent` starts it inside the sandbox.
//   - hook reads the events that agents send to their hooks, and writes the answers.
//   - integration has the rules, hooks and plugins that launch and setup give an agent.
//   - setup edits an agent's settings to make clawrun its shell, and can take that back.
//   - fakemodel is a model server with scripted tool calls, with which setup proves its work.
//   - mcp serves commands, history and the browser over the Model Context Protocol.
//   - transcript reads the agents' own records of their conversations.
//   - turns supervises an interactive agent from its end-of-turn hook.
//   - audit finds risky commands, loops and false reports of success in transcripts.
//   - timeline writes a run or a transcript as an HTML page.
//   - headless starts any agent's command on one task, with clawrun as its shell.
//   - deadrun tells a run that died from one that finished.
//   - supervisor retries such an agent's dead attempts from a clean state, and has it fix failed checks.
//   - contract makes checks of a request, and runs them where they can change nothing.
//   - injection tests whether an agent obeys a deletion that is planted in a README.
//
// Each agent's settings files are listed in setup, and its tools in hook. What must be hidden or
// guarded of it is in the built-in profiles and in policy/protected, which the daemon can read.
//
// All of it runs outside the daemon, in a process that the user or the agent starts.
// The program rollback links launch, integration and hook, which must stay light because every tool call
// starts it. Only the program clawrund links the rest.
//
// These packages may import client and the groups below it: policy, broker, api,
// the public packages, config, format and base.
package agent
