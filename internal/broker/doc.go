// Package broker is the group that lets a confined command use the user's keys without
// seeing them. A shim in the sandbox sends a brokered call to the broker socket, the
// daemon checks the grant, and the command's client does the work outside.
//
//   - guest holds the shims for ssh, gh, the signers and xdg-open. They are clawrund under other names, run in the sandbox.
//   - host checks and performs a brokered call. The client runs it, since it has the user's environment.
//
// A command's own connections do not pass through here: the network in sandbox forwards them.
//
// The group may import api, the five public packages, config, format and base.
package broker
