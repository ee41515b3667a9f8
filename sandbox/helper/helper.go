// Package helper is a task's shim and its init, for a program that is to be sandbox.Config.Helper.
// Such a program starts sooner and takes less memory than one that links the whole sandbox.
package helper

import (
	"fmt"
	"os"

	"clawrun/sandbox/internal/protocol"
	"clawrun/sandbox/internal/shim"
	"clawrun/sandbox/internal/taskinit"
)

// Run does not return if this process was started as a task's shim or init.
func Run() {
	var err error
	switch {
	case os.Args[0] == shim.Name:
		err = shim.Main(os.Args[1:])
	case os.Args[0] == protocol.Init && os.Getpid() == 1:
		err = taskinit.Main()
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
