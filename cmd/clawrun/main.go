// Clawrun runs a command confined, and keeps what is needed to undo it.
package main

import (
	"os"

	"clawrun/internal/cli"
)

func main() { os.Exit(cli.Clawrun(os.Args[0], os.Args[1:], nil)) }
