package e2e

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// BenchmarkAgentStart has a program that does nothing stand for the agent, so that the time is clawrun's alone.
func BenchmarkAgentStart(b *testing.B) {
	m := newMachine(b)
	sideBySide(b, 21, []string{"cold", "warm"}, func() []float64 {
		m.run(b, "clawrun", "stop")
		cold := m.timed(b, "clawrun", "agent", "true")
		time.Sleep(200 * time.Millisecond) // The first agent's task is still being removed.
		return []float64{cold, m.timed(b, "clawrun", "agent", "true")}
	})
}

// timedShell runs each line that it reads with $SHELL, and prints the microseconds that this took.
const timedShell = `while read -r line; do start=${EPOCHREALTIME/./}; "$SHELL" -c "$line" </dev/null; echo $((${EPOCHREALTIME/./} - start)); done`

// startTimedShell returns a function that has a running timedShell run a line, and returns the milliseconds.
func (m machine) startTimedShell(b *testing.B, program string, args ...string) func(line string) float64 {
	b.Helper()
	agent := m.command(program, append(args, "bash", "-c", timedShell)...)
	lines, _ := agent.StdinPipe()
	output, _ := agent.StdoutPipe()
	if err := agent.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _, _ = lines.Close(), agent.Wait() })
	times := bufio.NewReader(output)
	return func(line string) (microseconds float64) {
		time.Sleep(15 * time.Millisecond)
		fmt.Fprintln(lines, line)
		if _, err := fmt.Fscanln(times, &microseconds); err != nil {
			b.Fatal(err)
		}
		return microseconds / 1000
	}
}

func BenchmarkAgentCommands(b *testing.B) {
	for name, line := range map[string]string{"true": "true", "edit": "echo more >>notes"} {
		b.Run(name, func(b *testing.B) {
			inside := newMachine(b).startTimedShell(b, "clawrun", "agent")
			outside := newMachine(b).startTimedShell(b, "env", "SHELL="+filepath.Join(binDir(), "clawrun"))
			sideBySide(b, 300, []string{"inside", "outside"}, func() []float64 { return []float64{inside(line), outside(line)} })
		})
	}
}

// BenchmarkIdleAgent reports the CPU time of all of clawrun's processes, while an agent that has made an edit waits for input.
func BenchmarkIdleAgent(b *testing.B) {
	const span = time.Minute
	m := newMachine(b)
	m.startTimedShell(b, "clawrun", "agent")("echo more >>notes")
	time.Sleep(15 * time.Second)
	before := cpuOfPrograms()
	time.Sleep(span)
	b.ReportMetric(100*float64(cpuOfPrograms()-before)/float64(span), "%-of-a-core")
	b.ReportMetric(0, "ns/op")
}

// cpuOfPrograms adds up the time of every thread of clawrun's programs.
func cpuOfPrograms() (total time.Duration) {
	threads, _ := filepath.Glob("/proc/[0-9]*/task/*")
	for _, thread := range threads {
		if name, _ := os.ReadFile(thread + "/comm"); strings.HasPrefix(string(name), "clawrun") || string(name) == "rollback\n" {
			var used time.Duration
			times, _ := os.ReadFile(thread + "/schedstat")
			_, _ = fmt.Sscan(string(times), &used)
			total += used
		}
	}
	return total
}
