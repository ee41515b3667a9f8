package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// BenchmarkAsOrdinaryUser runs the others without root. In -bench, what follows its name selects them.
func BenchmarkAsOrdinaryUser(b *testing.B) {
	if os.Geteuid() != 0 {
		b.Skip("all the other benchmarks are running as one")
	}
	_, selected, _ := strings.Cut(flag.Lookup("test.bench").Value.String(), "/")
	again := asOrdinaryUser("-test.run=^$", "-test.bench="+cmp.Or(selected, "."), "-test.benchtime=1x", "-test.skip="+b.Name())
	again.Stdout, again.Stderr = os.Stdout, os.Stderr
	if err := again.Run(); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(0, "ns/op")
}

// timed returns the milliseconds from a program's start to its exit.
func (m machine) timed(b *testing.B, program string, args ...string) float64 {
	b.Helper()
	return timed(b, m.command(program, args...))
}

// timedAlone first lets the previous program's clean-up end, which goes on after its exit.
func (m machine) timedAlone(b *testing.B, program string, args ...string) float64 {
	b.Helper()
	time.Sleep(15 * time.Millisecond)
	return m.timed(b, program, args...)
}

func timed(b *testing.B, command *exec.Cmd) float64 {
	b.Helper()
	started := time.Now()
	if err := command.Run(); err != nil {
		b.Fatalf("%v: %v", command, err)
	}
	return float64(time.Since(started)) / float64(time.Millisecond)
}

// sideBySide takes turns between measurements, so that noise falls on all alike.
// It reports each one's median and quartile range, and the first's ratio to the second.
func sideBySide(b *testing.B, rounds int, names []string, round func() []float64) {
	b.Helper()
	syscall.Sync()
	samples := make([][]float64, len(names))
	for i := -max(1, rounds/20); i < rounds; i++ { // the first rounds only warm up
		for which, sample := range round() {
			if i >= 0 {
				samples[which] = append(samples[which], sample)
			}
		}
	}
	for which, name := range names {
		slices.Sort(samples[which])
		b.ReportMetric(samples[which][rounds/2], name+"-ms")
		b.ReportMetric(samples[which][rounds*3/4]-samples[which][rounds/4], name+"-iqr")
	}
	if len(names) > 1 {
		b.ReportMetric(samples[0][rounds/2]/samples[1][rounds/2], "ratio")
	}
	b.ReportMetric(0, "ns/op")
}

func BenchmarkWarmTrue(b *testing.B) {
	m := newMachine(b)
	sideBySide(b, 500, []string{"clawrun", "bwrap"}, func() []float64 {
		return []float64{
			m.timedAlone(b, "clawrun", "--", "true"),
			m.timedAlone(b, "bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "true"),
		}
	})
}

func withFiles(b *testing.B, count int) machine {
	b.Helper()
	m := newMachine(b)
	for i := range count {
		name := filepath.Join(m.workspace, fmt.Sprintf("dir%d/file%d", i/100, i%100))
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			b.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(name), 0o644); err != nil {
			b.Fatal(err)
		}
	}
	return m
}

func BenchmarkGibibyte(b *testing.B) {
	m := newMachine(b)
	lab, stop := startLab(b, m.dir)
	defer stop()
	m.run(b, "truncate", "-s", "1G", "../zeros")
	for name, curl := range map[string][]string{
		"download": {"curl", "-fsSo", "/dev/null", "http://example.com/zeros/1024"},
		"upload":   {"curl", "-fsST", m.dir + "/zeros", "http://example.com/count"},
	} {
		b.Run(name, func(b *testing.B) {
			var inside []float64
			sideBySide(b, 5, []string{"clawrun", "bare"}, func() []float64 {
				inside = append(inside, m.timed(b, "env", slices.Concat([]string{"LAB=" + lab, "inlab", "clawrun", "--"}, curl)...))
				return []float64{inside[len(inside)-1], m.timed(b, "env", slices.Concat([]string{"LAB=" + lab, "inlab"}, curl)...)}
			})
			b.ReportMetric((1<<30)/slices.Sorted(slices.Values(inside[1:]))[2]/1000, "MB/s")
		})
	}
}

// BenchmarkManySmallWrites is nearly all system calls, and so the worst case for either mode.
func BenchmarkManySmallWrites(b *testing.B) {
	const script = `i=0; while [ $((i += 1)) -le 2000 ]; do echo $1 $i >file$i; done`
	for _, mode := range modes {
		b.Run(mode, func(b *testing.B) {
			m, bare := newMachine(b), newMachine(b)
			round := 0
			sideBySide(b, 9, []string{"clawrun", "bare"}, func() []float64 {
				round++
				argv := []string{"sh", "-c", script, "sh", fmt.Sprint(round)}
				return []float64{m.timed(b, "clawrun", append([]string{flagFor(mode), "--"}, argv...)...), bare.timed(b, argv[0], argv[1:]...)}
			})
		})
	}
}
