package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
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

// manyFiles returns a command that makes files at a path that is a Python f-string of i. Every so many has content of its own, and the rest none.
func manyFiles(count, every int, name string) string {
	return fmt.Sprintf(`python3 -c 'import os
made = None
for i in range(%d):
    name = f"%s"
    if made != os.path.dirname(name): os.makedirs(made := os.path.dirname(name), exist_ok=True)
    with open(name, "w") as file: file.write("" if i %% %d else str(i))'`, count, name, every)
}

func BenchmarkMemory(b *testing.B) {
	const nested = "all/package-{i // 1000}/lib{i // 100 % 10}/module-{i % 100}.js"
	for _, c := range []struct {
		name, fill, remove string
		held               bool
		// slow cases run only if -bench has their whole name.
		slow bool
	}{
		{name: "5GiB-file", fill: "head -c 5G /dev/urandom >all", remove: "rm all"},
		{name: "million-files", fill: manyFiles(1_000_000, 1, nested), remove: "rm -r all"},
		{name: "one-directory-held", fill: manyFiles(1_000_000, 4, "all/module-{i}.js"), remove: "find all -type f -delete", held: true, slow: true},
		{name: "ten-million", fill: manyFiles(10_000_000, 4, nested), remove: "rm -r all", slow: true},
	} {
		if c.slow && !strings.Contains(flag.Lookup("test.bench").Value.String(), c.name) {
			continue
		}
		b.Run(c.name, func(b *testing.B) {
			const digest = "tar -c --sort=name all | cksum"
			m := newMachine(b)
			before := m.run(b, "sh", "-ec", c.fill+"; "+digest)
			latest := func() string {
				return decode[[]api.Operation](b, m.run(b, "clawrun", "log", "-n", "1", "--json"))[0].ID
			}
			if c.held {
				m.run(b, "sh", "-c", `printf '[policy]\nmode = "enforce"\n' >../enforce.toml`)
				m.measured(b, "hold", "sh", "-c", `clawrun --profile ../enforce.toml -c "$0"; test $? = 75`, c.remove)
				m.measured(b, "approve", "clawrun", "approve", latest())
			} else {
				m.measured(b, "remove", "clawrun", append([]string{"--"}, strings.Fields(c.remove)...)...)
			}
			m.measured(b, "show", "clawrun", "show", latest())
			m.measured(b, "rollback", "clawrun", "undo")
			m.measured(b, "gc", "clawrun", "gc")
			if after := m.run(b, "sh", "-ec", digest); after != before {
				b.Fatal("it came back changed")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
