// Package rollback works out which operations to take back, how, and what stands
// in the way. It changes no workspace: the snapshot package applies the plan.
//
// Functions such as [LastCommand], [OfRun] and [After] choose operations, and [New] plans
// their rollback. The package rollbacktest lets a Go test undo the commands that it runs.
//
// It runs in the daemon, and may import only snapshot and what snapshot may import.
package rollback
