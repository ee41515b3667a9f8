package api

import "clawrun/internal/format/contact"

// EngineContact starts the connection that an operation has for a container engine. The path of its socket follows.
const EngineContact = contact.Engine

// IsEngine reports whether one of an operation's connections was to a container engine, and not to a host named docker.
func IsEngine(connection string) bool { return contact.IsEngine(connection) }

// BeyondHistory names what a rollback leaves of an operation that reached a container engine.
const BeyondHistory = contact.BeyondHistory

// NotUndoneBesideDocker is NotUndone for a place that speaks of Docker in words of its own.
func (op Operation) NotUndoneBesideDocker() []string {
	if op.UsedDocker && len(op.NotUndone) > 0 {
		return op.NotUndone[1:]
	}
	return op.NotUndone
}
