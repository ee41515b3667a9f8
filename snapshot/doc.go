// Package snapshot keeps the history of workspaces: what each operation changed,
// and the content needed to take it back. It is the only code that applies changes to a
// workspace. docs/format.md specifies what it stores.
//
// A [Store] is the way in. [Store.Begin] starts a staged command, [Store.Record] starts a live
// one, and [Store.Lock] gives the [Workspace] on which rollbacks and approvals are made.
//
// It runs in the daemon. Of clawrun's other packages, it may import only those
// under internal/format and internal/base.
//
// Its parts are under internal:
//
//   - journal is the append-only, hash-chained log of records.
//   - history is the table of operations over the journal, with its index.
//   - blob stores content by its hash, in packs.
//   - tree describes files and change sets, and drafts a tree without touching it.
//   - overlay reads a staged command's upper layer as a change set, and finds clashes.
//   - ahead compresses and flushes a staged command's files while it runs.
//   - live notes what a live command is about to change, and makes checkpoints.
//   - turns orders the steps of live commands among other changes.
//   - reconcile fits old changes onto a root that has moved on.
//   - merge is the three-way merge of text.
//   - gitrepo keeps a git repository sound through a rollback.
//   - gitindex and reftable read and write two of git's formats.
//   - sqliteunit treats a SQLite database and its logs as one.
//   - apply makes a change set real, wholly or not at all.
//   - trash keeps the last large removal for a quick rollback.
//   - ledger stores which commits and files are the user's.
package snapshot
