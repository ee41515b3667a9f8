package e2e

import (
	"strings"
	"testing"
)

// timedAndBack times a line, and then its rollback, which leaves the workspace ready for the next round.
func (m machine) timedAndBack(b *testing.B, line string) (forth, back float64) {
	b.Helper()
	forth = m.timedAlone(b, "clawrun", "--op-id-file", m.dir+"/id", "-c", line)
	return forth, m.timedAlone(b, "rollback", strings.TrimSpace(m.run(b, "cat", m.dir+"/id")))
}

// besideSmall runs a line on something large and on something small, in turn.
func besideSmall(b *testing.B, rounds int, large, small machine, line string) {
	b.Helper()
	sideBySide(b, rounds, []string{"large", "small", "large-rollback", "small-rollback"}, func() []float64 {
		largeForth, largeBack := large.timedAndBack(b, line)
		smallForth, smallBack := small.timedAndBack(b, line)
		return []float64{largeForth, smallForth, largeBack, smallBack}
	})
}

// BenchmarkUnreadFile leaves the bytes of a 1.5 GB file alone, beside those of a 1 KB one.
func BenchmarkUnreadFile(b *testing.B) {
	large, small := newMachine(b), newMachine(b)
	large.run(b, "sh", "-c", "head -c 1500MB /dev/urandom >file")
	small.run(b, "sh", "-c", "head -c 1KB /dev/urandom >file")
	for _, line := range []string{"mv file other", "chmod 600 file", "touch file", "ln file other"} {
		b.Run(strings.Fields(line)[0], func(b *testing.B) { besideSmall(b, 30, large, small, line) })
	}
	b.Run("staged", func(b *testing.B) { // env hides the command, so the overlay copies the file.
		sideBySide(b, 3, []string{"mv", "cp"}, func() []float64 {
			forth, _ := large.timedAndBack(b, "env mv file other")
			return []float64{forth, large.timed(b, "sh", "-c", "cp file copy; rm copy")}
		})
	})
}

// BenchmarkRenameDirectory renames 15,000 files of 100 KB, beside as many of a few bytes.
func BenchmarkRenameDirectory(b *testing.B) {
	large, small := withFiles(b, 15_000), withFiles(b, 15_000)
	small.run(b, "sh", "-ec", "mkdir tree; mv dir* tree")
	large.run(b, "sh", "-ec", `head -c 100KB /dev/urandom >../data; for dir in dir*; do tee "$dir"/* <../data >/dev/null; done; mkdir tree; mv dir* tree`)
	besideSmall(b, 7, large, small, "mv tree other")
}

// BenchmarkAppendToLog appends a line to a 500 MiB log, of which history has saved nothing, beside a copy of it.
func BenchmarkAppendToLog(b *testing.B) {
	m := newMachine(b)
	m.run(b, "sh", "-c", "head -c 400M /dev/urandom | base64 | head -c 500M >log")
	m.confined(b, "true")
	first, _ := m.timedAndBack(b, "echo line >>log")
	sideBySide(b, 10, []string{"append", "cp", "rollback"}, func() []float64 {
		forth, back := m.timedAndBack(b, "echo line >>log")
		copied := m.timed(b, "cp", "--reflink=never", "log", "../copy")
		m.run(b, "rm", "../copy")
		return []float64{forth, copied, back}
	})
	b.ReportMetric(first, "first-ms")
}
