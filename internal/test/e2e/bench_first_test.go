package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// BenchmarkFirstCommand runs `true` with the daemon stopped, in turn with the last release.
func BenchmarkFirstCommand(b *testing.B) {
	released := filepath.Join(suite, "released", "clawrun")
	if _, err := os.Stat(released); err != nil {
		b.Skip("there is no build of the last release to compare with; `make bench` makes one, if the clone has its commit")
	}
	first := func(m machine, clawrun string) float64 {
		defer m.run(b, clawrun, "stop")
		return m.timedAlone(b, clawrun, "--", "true")
	}
	now, then := newMachine(b), newMachine(b)
	sideBySide(b, 40, []string{"clawrun", "released"}, func() []float64 {
		return []float64{first(now, "clawrun"), first(then, released)}
	})
}
