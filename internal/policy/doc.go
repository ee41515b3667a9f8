// Package policy is the group of packages that decide what a command may reach, and which of its
// changes must wait for the user. They take facts and return a decision, and the daemon acts on it.
// They may read files, but they start no process and change no workspace.
//
// Before a command runs:
//
//   - access turns the profile and the grants into a sandbox's files, network and environment.
//   - ceiling reads an administrator's policy, and bounds profiles by it.
//   - bounds tells which grants and connections that policy forbids.
//   - devices knows which devices make up a GPU, which can be granted, and which lead out of the sandbox.
//   - envfile says which files are env files, and which of their values commands do not see.
//   - grants stores what the user has allowed in each workspace.
//   - keys says which variables and hosts a granted key has, finds its value, and keeps that in memory.
//   - placeholder makes the worthless values that commands get in place of secrets.
//   - intent reads what a command says it will do, and whether the user asked for that.
//   - readers recognises the lines that are likely only to read the workspace.
//   - scripts finds the scripts and make recipes that a command runs, for intent to read.
//   - sudo finds what a line that needs root depends on, before the user runs it outside.
//   - runs remembers an agent's earlier steps, and counts them against its budget.
//   - requests judges HTTP requests and their responses by the profile's rules.
//   - secret recognises credentials in variables, settings files and messages.
//   - trust has the certificate authority that only commands trust, and reads those that the user trusts.
//
// After it has run, or before each write of a live command:
//
//   - protected finds changes that would take effect outside the sandbox, such as a git hook.
//   - outside sorts writes to home into those that hold the command, the user's settings, and tools' own files.
//   - dotfile applies a command's change to a settings file that has credentials or later edits.
//   - agentstate tells what a whole agent may change of its own files and settings.
//   - loss finds the files, database rows and commits that a change would lose.
//   - approval decides whether a command passes or waits for the user.
//   - reviewer asks a model whether the user requested a command that is held.
//   - hint says which rule a failed command ran into, and how to lift it.
//   - blocked chooses the blocked domains and ports that are worth asking the user about.
//   - chat reads a message to an agent as an answer, and chooses the holds that it settles.
//
// filedata reads file content for protected and loss. changetest makes change sets for tests.
//
// The daemon runs all of these. The command line also uses bounds, ceiling, devices, hint, intent, keys and secret.
// The group may import broker, api, the five public packages, config, format and base.
package policy
