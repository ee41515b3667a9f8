// Clawrun runs a command confined, and keeps what is needed to undo it.
package main

import (
	"os"

	"clawrun/internal/cli/shell"
)

func main() { os.Exit(shell.Main(os.Args[0], os.Args[1:])) }
