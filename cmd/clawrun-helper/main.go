// Clawrun-helper launches the daemon, and is each task's shim and init. It is kept
// small, since the first command waits for three starts of it, and every task keeps two running.
package main

import (
	"fmt"
	"os"

	"clawrun/internal/daemon/launcher"
	"clawrun/sandbox/helper"
)

func main() {
	helper.Run()
	if len(os.Args) != 3 || os.Args[1] != "launch" {
		fmt.Fprintln(os.Stderr, "clawrun-helper: only clawrun and clawrund start this program; see `clawrun --help`")
		os.Exit(125)
	}
	if err := launcher.LaunchFor(os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "clawrund:", err)
		os.Exit(125)
	}
}
