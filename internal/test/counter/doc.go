// Package counter counts the system calls and instructions of Go programs on amd64. It needs no hardware counter and no special build.
//
// It traces the system calls with ptrace. Single-stepping would take minutes, so when a function is first called, it writes a copy
// into the process that counts each instruction before it runs it. It leaves out what depends on time or on the processor:
// Go's scheduler and collector, assembly, and calls that have to be repeated.
package counter
