package e2e

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	"clawrun/internal/api"
	"clawrun/snapshot"
)

// withHistory returns a machine with so many operations, and the ID of the first. Each
// edits a file. The rest are made through the store's own calls, in memory, to save half an hour.
func withHistory(b *testing.B, count int) (m machine, first string) {
	b.Helper()
	m = withFiles(b, 100)
	first, _ = m.confined(b, "sh", "-c", "echo first >dir0/file0")
	m.run(b, "clawrun", "stop")
	dir, err := os.MkdirTemp("/dev/shm", "clawrun-bench-")
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = removeTree(dir) }()
	m.run(b, "sh", "-ec", `mv "$CLAWRUN_HOME/store" "$1"; mkdir "$1/ws"`, "sh", dir)
	store, err := snapshot.Open(dir+"/store", dir+"/store")
	for i := 1; i < count && err == nil; i++ {
		err = editThrough(store, dir+"/ws", i)
	}
	if err != nil || store.Close() != nil {
		b.Fatal(err)
	}
	m.run(b, "mv", dir+"/store", m.state())
	return m, first
}

func editThrough(store *snapshot.Store, workspace string, i int) error {
	op := snapshot.Operation{
		ID: api.NewID(), Kind: snapshot.KindCommand, Mode: snapshot.ModeStaged, Workspace: workspace, Dir: workspace,
		Argv: []string{"bash", "-c", fmt.Sprintf("echo %d >file%d", i, i%100)},
	}
	stage, err := store.Begin(op, []snapshot.Root{{Path: workspace}})
	if err != nil {
		return err
	}
	err = errors.Join(os.WriteFile(fmt.Sprintf("%s/file%d", stage.Layers()[0].Upper, i%100), fmt.Appendln(nil, i), 0o644), stage.Collect(nil, new(0)))
	if err == nil {
		_, err = stage.Commit(true)
	}
	return err
}

func BenchmarkLongHistory(b *testing.B) {
	long, firstOfLong := withHistory(b, 100_000)
	short, firstOfShort := withHistory(b, 100)
	firsts := map[machine]string{long: firstOfLong, short: firstOfShort}
	for _, work := range []string{"start", "first-edit", "log", "rollback-of-oldest"} {
		b.Run(work, func(b *testing.B) {
			sideBySide(b, 30, []string{"100000-operations", "100-operations"}, func() []float64 {
				return []float64{long.timeOnHistory(b, work, firsts[long]), short.timeOnHistory(b, work, firsts[short])}
			})
		})
	}
}

func (m machine) timeOnHistory(b *testing.B, work, oldest string) float64 {
	b.Helper()
	switch work {
	case "start":
		m.run(b, "clawrun", "stop")
		return m.timed(b, "clawrun", "log", "-n", "1")
	case "first-edit":
		m.run(b, "clawrun", "stop")
		return m.timed(b, "clawrun", "-c", "echo more >>dir0/file1")
	case "log":
		return m.timed(b, "clawrun", "log", "-n", "20")
	default:
		defer m.run(b, "clawrun", "redo")
		return m.timed(b, "rollback", oldest[:8])
	}
}

// measured runs a client with a new daemon, and reports its time and the sum of the two's peak resident memory.
func (m machine) measured(b *testing.B, name, program string, args ...string) {
	b.Helper()
	m.run(b, "clawrun", "stop")
	// A child of this process would count this one's memory as its own peak.
	b.ReportMetric(m.timed(b, "time", append([]string{"-f", "VmHWM: %M", "-o", "../client", program}, args...)...)/1000, name+"-s")
	daemon := decode[api.Status](b, m.run(b, "clawrun", "status", "--json")).Daemon.PID
	var total float64
	for _, file := range []string{"../client", fmt.Sprintf("/proc/%d/status", daemon)} {
		kibibytes, _ := strconv.ParseFloat(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindStringSubmatch(m.run(b, "cat", file))[1], 64)
		total += kibibytes * 1024 / 1e6
	}
	b.ReportMetric(total, name+"-MB")
}

func BenchmarkMemory(b *testing.B) {
	for name, fill := range map[string]string{
		"5GiB-file": `head -c 5G /dev/urandom >all`,
		"million-files": `python3 -c 'import os
for i in range(1000000):
    dir = f"all/package-{i // 1000}/lib{i // 100 % 10}"
    if i % 100 == 0: os.makedirs(dir)
    with open(f"{dir}/module-{i % 100}.js", "w") as file: file.write(str(i))'`,
	} {
		b.Run(name, func(b *testing.B) {
			const digest = "tar -c --sort=name all | cksum"
			m := newMachine(b)
			before := m.run(b, "sh", "-ec", fill+"; "+digest)
			m.measured(b, "remove", "clawrun", "--", "rm", "-r", "all")
			m.measured(b, "rollback", "clawrun", "undo")
			if after := m.run(b, "sh", "-ec", digest); after != before {
				b.Fatal("it came back changed")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
