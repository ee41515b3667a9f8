package e2e

import (
	"testing"
	"time"
)

// makeMillion fills a thousand directories in ~/files with a thousand empty files each.
const makeMillion = `mkdir ~/files; cd ~/files; for dir in $(seq 1000); do mkdir $dir; (cd $dir; seq 1000 | xargs touch); done; sync`

// timedApart leaves the daemon time to tidy up after the command before.
func (m machine) timedApart(b *testing.B, line string) float64 {
	b.Helper()
	time.Sleep(15 * time.Millisecond)
	return m.timed(b, "clawrun", "--", "sh", "-c", line)
}

// BenchmarkWritableHome compares a command that could write to home with one that could not.
func BenchmarkWritableHome(b *testing.B) {
	writable, readOnly := newMachine(b), newMachine(b)
	writable.run(b, "sh", "-c", `printf '[filesystem]\noutside = "hold"\n' >.clawrun.toml`)
	readOnly.run(b, "sh", "-c", `printf '[filesystem]\noutside = "read-only"\n' >.clawrun.toml`)
	sideBySide(b, 500, []string{"hold", "read-only"}, func() []float64 { return []float64{writable.timedApart(b, ":"), readOnly.timedApart(b, ":")} })
}

func BenchmarkLargeHome(b *testing.B) {
	large, empty := newMachine(b), newMachine(b)
	large.run(b, "sh", "-ec", makeMillion)
	for name, line := range map[string]string{"true": ":", "dot-file": "file=~/.tool; date +%N >$file-state"} {
		b.Run(name, func(b *testing.B) {
			sideBySide(b, 200, []string{"million", "empty"}, func() []float64 { return []float64{large.timedApart(b, line), empty.timedApart(b, line)} })
		})
	}
	const chore = `clawrun -- touch ~/new 2>/dev/null; op=$(clawrun log --held | cut -c1-12); clawrun approve $op; rollback $op`
	b.Run("chore", func(b *testing.B) {
		sideBySide(b, 21, []string{"million", "empty"}, func() []float64 {
			return []float64{large.timed(b, "sh", "-c", chore), empty.timed(b, "sh", "-c", chore)}
		})
	})
}
