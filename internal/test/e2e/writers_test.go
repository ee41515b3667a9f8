package e2e

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"clawrun/internal/api"
)

// hostWriter appends numbered lines to one file, as a program outside clawrun does.
type hostWriter struct {
	file string
	// pause is its time between two lines, and linger that between opening the file and writing.
	pause, linger time.Duration
}

func (w hostWriter) run(dir, tag string, stop <-chan struct{}) (acknowledged []string, err error) {
	for count := 0; ; count++ {
		select {
		case <-stop:
			return acknowledged, nil
		case <-time.After(w.pause):
		}
		file, err := os.OpenFile(dir+"/"+w.file, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return acknowledged, err
		}
		time.Sleep(w.linger)
		line := fmt.Sprintf("%s-%d\n", tag, count)
		_, err = file.WriteString(line)
		if err = errors.Join(err, file.Close()); err != nil {
			return acknowledged, err
		}
		acknowledged = append(acknowledged, line)
	}
}

// Whatever the host and the commands write at once, every write that was acknowledged is in the workspace or in a held operation.
func TestNoAcknowledgedWriteIsLost(t *testing.T) {
	m, outcomes, files, serial := newMachine(t), map[int]int{}, []string{"a", "b", "sub/c"}, 0
	// A command that was held over an open file is live the next time, and then races as in a plain shell, so no two are the same.
	shapes := []string{
		`echo %[1]s >>%[2]s`, `echo %[1]s >>%[2]s; echo %[1]s >>%[3]s`, `sed -i '1i %[1]s' %[2]s`,
		`{ echo %[1]s; cat %[2]s; } >new; mv new %[2]s; echo %[1]s >>%[3]s`, `v=$(cat %[2]s); printf '%[1]s\n%%s\n' "$v" >%[2]s`,
	}
	milliseconds := func(t *rapid.T, label string, from ...time.Duration) time.Duration {
		return pick(t, label, from) * time.Millisecond
	}
	seeded(t, func(t *rapid.T) {
		m.run(t, "sh", "-ec", "mkdir -p sub; for f in a b sub/c; do echo start >$f; done")
		var mu sync.Mutex
		var writers sync.WaitGroup
		var acknowledged []string
		var failures error
		stop := make(chan struct{})
		for range rapid.IntRange(1, 3).Draw(t, "writers") {
			writer := hostWriter{pick(t, "file", files), milliseconds(t, "pause", 3, 10, 25, 60), milliseconds(t, "linger", 0, 0, 2, 10)}
			serial++
			tag := fmt.Sprint("host", serial)
			writers.Go(func() {
				lines, err := writer.run(m.workspace, tag, stop)
				mu.Lock()
				defer mu.Unlock()
				acknowledged, failures = append(acknowledged, lines...), errors.Join(failures, err)
			})
		}
		end := sync.OnceFunc(func() { close(stop); writers.Wait() })
		defer end()
		var written []string
		for range 12 {
			serial++
			tag := fmt.Sprint("agent", serial)
			command := m.command("clawrun", "-c", fmt.Sprintf(pick(t, "shape", shapes)+" # %[3]s", tag, pick(t, "first", files), pick(t, "second", files)))
			output, _ := command.CombinedOutput()
			code := command.ProcessState.ExitCode()
			if outcomes[code]++; code != 0 && code != 75 {
				t.Fatalf("%s exited %d: %s", command, code, output)
			}
			written = append(written, tag+"\n")
		}
		if end(); failures != nil {
			t.Fatalf("%v", failures)
		}
		// Stopping ends the watch for late writers.
		kept := m.run(t, "sh", "-ec", "clawrun stop; cat a b sub/c")
		for _, op := range decode[[]api.Operation](t, m.run(t, "clawrun", "log", "--json", "-n", "100")) {
			if op.State == "held" {
				kept += m.run(t, "sh", "-ec", `clawrun diff "$1" | sed -n 's/^+//p'; clawrun reject "$1"`, "sh", op.ID)
			}
		}
		for _, line := range append(acknowledged, written...) {
			if !strings.Contains("\n"+kept, "\n"+line) {
				t.Fatalf("%q is lost", line)
			}
		}
	})
	if t.Log("exit statuses:", outcomes); outcomes[0] == 0 || outcomes[75] == 0 {
		t.Error("the writers never met, or always did")
	}
}
