// Rollback undoes one command that clawrun ran.
package main

import (
	"os"

	"clawrun/internal/cli"
)

func main() { os.Exit(cli.Rollback(os.Args[0], os.Args[1:])) }
