package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"clawrun/internal/api"
)

// The peers that keep snapshots, each in the machine's own directory.
const (
	shadowGit = `git --git-dir=../shadow --work-tree=. -c gc.auto=0 -c maintenance.auto=false`
	restic    = `RESTIC_PASSWORD=bench restic -q -r ../restic`
	shadowAll = shadowGit + ` add -Af && ` + shadowGit + ` commit -qm snapshot`
)

func (m machine) withPeers(b *testing.B) machine {
	b.Helper()
	m.run(b, "sh", "-ec", `git init -q --bare ../shadow; `+shadowAll+`; `+restic+` init; `+restic+` backup .`)
	return m
}

// BenchmarkOtherSandboxes runs in the lab, since they may look for a network.
func BenchmarkOtherSandboxes(b *testing.B) {
	m := newMachine(b)
	m.run(b, "mkdir", "../lab.tmp", "../home/.codex")
	lab, stop := startLab(b, m.dir)
	defer stop()
	inLab := func(argv ...string) float64 {
		path := fmt.Sprintf("PATH=%s:%[1]s/agents/node_modules/.bin:%[2]s/peers/node_modules/.bin:%s", binDir(), suite, systemPath)
		return m.timed(b, "env", append([]string{"LAB=" + lab, path, "inlab"}, argv...)...)
	}
	sideBySide(b, 20, []string{"first-command", "sandbox-runtime", "warm", "codex", "entering-the-lab"}, func() []float64 {
		m.run(b, "clawrun", "stop")
		return []float64{inLab("clawrun", "--", "true"), inLab("srt", "true"), inLab("clawrun", "--", "true"), inLab("codex", "sandbox", "--", "true"), inLab("true")}
	})
}

func BenchmarkOneFileEdit(b *testing.B) {
	const edit = "echo more >>dir5/file5"
	var machines []machine
	for _, count := range []int{150_000, 1000, 15_000} {
		m := withFiles(b, count).withPeers(b)
		machines = append(machines, m)
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			sideBySide(b, 5, []string{"restic"}, func() []float64 { return []float64{m.timed(b, "sh", "-c", edit+"; "+restic+" backup .")} })
			sideBySide(b, 30, []string{"clawrun", "git"}, func() []float64 {
				return []float64{m.timedAlone(b, "clawrun", "--", "sh", "-c", edit), m.timedAlone(b, "sh", "-c", edit+"; "+shadowAll)}
			})
		})
	}
	b.Run("flat", func(b *testing.B) {
		sideBySide(b, 200, []string{"150000-files", "1000-files", "15000-files"}, func() (times []float64) {
			for _, m := range machines {
				times = append(times, m.timedAlone(b, "clawrun", "--", "sh", "-c", edit))
			}
			return times
		})
	})
}

func BenchmarkGoTree(b *testing.B) {
	const removeAll = "rm -rf ./* ./.[!.]*"
	m, stored := withGoTree(b).withPeers(b), int64(0)
	settled := func(program string, args ...string) float64 {
		syscall.Sync()
		return m.timed(b, program, args...)
	}
	sideBySide(b, 3, []string{"rm", "bare-rm", "rollback-at-once", "rollback-later", "git-checkout", "restic-restore"}, func() []float64 {
		m.run(b, "sh", "-c", `clawrun stop; chmod -R u+rwX "$CLAWRUN_HOME"; rm -rf "$CLAWRUN_HOME"; clawrun -- true`) // so that all is compressed anew
		removal := settled("clawrun", "--", "sh", "-c", removeAll)
		atOnce := m.timed(b, "clawrun", "undo")
		m.confined(b, "sh", "-c", removeAll)
		m.awaitTidying(b)
		stored = diskUsage(b, m, m.state()+"/store")
		later, bare, checkout := settled("clawrun", "undo"), settled("sh", "-c", removeAll), settled("sh", "-c", shadowGit+" checkout -q -- .")
		m.run(b, "sh", "-c", removeAll)
		return []float64{removal, bare, atOnce, later, checkout, settled("sh", "-c", restic+" restore latest --target .")}
	})
	b.ReportMetric(float64(diskUsage(b, m, ".")>>20), "tree-MiB")
	b.ReportMetric(float64(stored>>20), "store-MiB")
	b.ReportMetric(float64(diskUsage(b, m, "../restic")>>20), "restic-MiB")
}

// BenchmarkLargeFile edits random bytes, which do not compress.
func BenchmarkLargeFile(b *testing.B) {
	for name, edit := range map[string]string{
		"overwrite": `echo edit | dd of=big bs=1M seek=$((40 * $0)) conv=notrunc status=none`,
		"insert":    `{ head -c $((40 * $0))M big; echo edit; tail -c +$((40 * $0 * 1048576 + 1)) big; } >new; mv new big`,
	} {
		b.Run(name, func(b *testing.B) {
			m := newMachine(b)
			m.run(b, "sh", "-c", "head -c 500M /dev/urandom >big")
			for i := range 10 {
				m.confined(b, "sh", "-c", edit, strconv.Itoa(i+1))
			}
			b.ReportMetric(float64(diskUsage(b, m, m.state()+"/store/blobs"))/(500<<20), "copies")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func BenchmarkEverydayWork(b *testing.B) {
	tree := withGoTree(b)
	tree.run(b, "sh", "-ec", "git init -q; git config gc.auto 0; git config maintenance.auto false; git add -Af; git commit -qm all; sleep 1; git status")
	for _, work := range []struct {
		name, line string
		in         machine
		rounds     int
	}{
		{"git-status", "git status --short", tree, 15},
		{"grep", "grep -rl --exclude-dir=.git Zyzzyva . || true", tree, 7},
	} {
		b.Run(work.name, func(b *testing.B) {
			argv := []string{"sh", "-ec", work.line, goRoot(), suite}
			sideBySide(b, work.rounds, []string{"staged", "bare", "live"}, func() []float64 {
				return []float64{
					work.in.timed(b, "clawrun", append([]string{"--"}, argv...)...), work.in.timed(b, argv[0], argv[1:]...), work.in.timed(b, "clawrun", append([]string{"--live", "--"}, argv...)...),
				}
			})
		})
	}
}

// reportFootprint sums the daemon and all below it. Their proportional size counts a shared page once.
func (m machine) reportFootprint(b *testing.B, when string) {
	b.Helper()
	time.Sleep(2 * time.Second)
	totals, status := map[string]float64{}, decode[api.Status](b, m.run(b, "clawrun", "status", "--json"))
	init := strconv.Itoa(status.Tasks[0].PID)
	for _, pid := range []string{strconv.Itoa(status.Daemon.PID), strings.TrimSpace(m.run(b, "ps", "-o", "ppid=", "-p", init)), init} {
		for line := range strings.Lines(m.run(b, "cat", "/proc/"+pid+"/smaps_rollup")) {
			if fields := strings.Fields(line); fields[0] == "Rss:" || fields[0] == "Pss:" {
				kibibytes, _ := strconv.ParseFloat(fields[1], 64)
				totals[fields[0][:3]+"-MB"] += kibibytes * 1024 / 1e6
			}
		}
		open, _ := os.ReadDir("/proc/" + pid + "/fd")
		totals["descriptors"] += float64(len(open))
		totals["mounts"] += float64(strings.Count(m.run(b, "cat", "/proc/"+pid+"/mountinfo"), "\n"))
	}
	for unit, total := range totals {
		b.ReportMetric(total, when+"-"+unit)
	}
}

func BenchmarkManyCommands(b *testing.B) {
	m := newMachine(b)
	m.confined(b, "true")
	m.reportFootprint(b, "0")
	for i := 1; i <= 10_000; i++ {
		if m.timed(b, "clawrun", "--", "true"); i == 1000 || i == 10_000 {
			m.reportFootprint(b, strconv.Itoa(i))
		}
	}
	const line = `i=0; while [ $((i += 1)) -lt 20000 ]; do :; done; echo $$ >file$0`
	sideBySide(b, 5, []string{"32-at-once", "32-in-turn"}, func() []float64 {
		var all sync.WaitGroup
		started, inTurn := time.Now(), 0.0
		for i := range 32 {
			all.Go(func() {
				if output, err := m.command("clawrun", "--", "sh", "-c", line, strconv.Itoa(i)).CombinedOutput(); err != nil {
					b.Errorf("%v: %s", err, output)
				}
			})
		}
		all.Wait()
		atOnce := float64(time.Since(started)) / float64(time.Millisecond)
		for i := range 32 {
			inTurn += m.timed(b, "clawrun", "--", "sh", "-c", line, strconv.Itoa(i))
		}
		return []float64{atOnce, inTurn}
	})
}
