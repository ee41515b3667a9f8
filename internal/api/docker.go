package api

import "strings"

// EngineContact starts the connection that an operation has for a container engine. The path of its socket follows.
const EngineContact = "docker:"

// IsEngine reports whether one of an operation's connections was to a container engine, and not to a host named docker.
func IsEngine(contact string) bool { return strings.HasPrefix(contact, EngineContact+"/") }

// BeyondHistory names what a rollback leaves of an operation that reached a container engine.
const BeyondHistory = "its containers, images and volumes, and what a container wrote through a bind mount, which is not in history"
