// Package daemon groups the code that runs only in clawrund, which owns the sandbox and the store.
// The exception is launcher, which starts the daemon, and usually runs in clawrun-helper.
//
// server accepts each request and hands it to one of five services:
//
//   - operation runs a command: admit, run, collect, judge, commit. Start reading at its Service.Run.
//   - history serves log, show, diff, rollback, approve, reject, wait, gc and fsck.
//   - granting gives, lists and revokes grants.
//   - edits records the changes of an agent's own file tools.
//   - browsers keeps the managed browsers, and checks each call to them.
//
// The services use these packages:
//
//   - report turns the store's records and errors into what clients are told. Facts about git come from snapshot.Git.
//   - proofs decides which proof an approval needs, and verifies it.
//   - retention applies the settings for how much history is kept.
//   - livemode finds the signs that a command needs the real files rather than an overlay.
//   - hostuse finds the programs on the host that still depend on a path.
//   - unseen tells a command that what it looked for is on the host, out of its sight.
//   - statefiles makes a whole agent's changes to its own files, and holds those that must wait.
//   - installs finds what a command has installed into caches and prefixes.
//   - private keeps what commands write to dot-paths in home, for later commands to see.
//   - tmpsync copies files between the host's /tmp and a task's own.
//   - databases keeps granted databases in history, and postgres reads and restores one.
//   - intercept serves commands' requests to the hosts that have a key or a rule.
//   - gitpatch writes an operation's changes as a patch for `git apply`.
//   - dbpatch adds to that the changes to databases, as comments.
//
// Code that talks to an outside service for the daemon belongs here too, in a package of its
// own, since snapshot only stores files and sandbox only runs commands.
//
// The group may import policy, broker, api, the five public packages, config, format and base.
// It never imports cli, agent or client.
package daemon
