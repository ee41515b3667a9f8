// Rollback undoes one command that clawrun ran.
package main

import (
	"os"

	"clawrun/internal/cli/verbs"
)

func main() { os.Exit(verbs.Rollback(os.Args[0], os.Args[1:])) }
