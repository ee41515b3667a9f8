package server

import (
	"log/slog"
	"os"
	"strconv"
)

// leaveHeldCount lets `clawrun status` count the held operations while no daemon runs. The next daemon
// removes the file before it opens the store, so a crash leaves no count instead of a wrong one.
func (d *daemon) leaveHeldCount() {
	if err := os.WriteFile(d.Home.HeldCount(), []byte(strconv.Itoa(d.commands.Store.HeldCount())+"\n"), 0o600); err != nil {
		slog.Warn("could not leave the count of held operations", "error", err)
	}
}
