// Package cli groups what a person types and reads. It has no code of its own.
//
//   - shell parses the flags of a command, runs it, and reports how it ended.
//   - verbs has the flags, help and output of every verb, such as log and rollback.
//   - inbox is the terminal interface for holds and history.
//   - doctor checks the machine and the agents' set-up.
//   - desktop shows holds as desktop notices, and acts on their buttons.
//   - password has the system check the user's password, on their terminal.
//   - bugreport gathers versions, checks and the daemon's log, with secrets masked.
//
// The code is spread over three programs, because a program pays at every start for
// all that it links. The program clawrun links only shell. For a verb it executes the
// program rollback, which links verbs. For a daemon-side verb, such as doctor or setup,
// that in turn executes the program clawrund, which links everything. All three run as
// the user's own process, and none of this code runs in the daemon.
//
// These packages may import agent and the groups below it: client, daemon, policy,
// broker, api, the public packages, config, format and base. Only doctor imports daemon.
//
// To add a verb, write its command in verbs, add it in addVerbs, and give it a task
// and an example in verbs/help.go. One that needs a large library goes in verbs.DaemonSide.
package cli
