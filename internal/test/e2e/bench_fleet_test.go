package e2e

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"

	"clawrun/internal/api"
	"clawrun/internal/team/bucket"
	"clawrun/internal/team/chain"
)

const fleetMachines, fleetOperationsEach = 1000, 1000

// withFleet returns the URL of a directory bucket with so many machines' records. All were active until just now.
func withFleet(b *testing.B, machines int) string {
	b.Helper()
	url := "file://" + scratchDir(b)
	objects, err := bucket.Open(url, os.Getenv)
	if err != nil {
		b.Fatal(err)
	}
	// The machines' own state is in memory, to save its syncs.
	states, err := os.MkdirTemp("/dev/shm", "clawrun-bench-")
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = removeTree(states) }()
	var group errgroup.Group
	group.SetLimit(4 * runtime.GOMAXPROCS(0))
	for i := range machines {
		group.Go(func() error {
			_, key, _ := ed25519.GenerateKey(nil)
			signer, _ := ssh.NewSignerFromKey(key)
			name := fmt.Sprint("pod-", i)
			writer, err := chain.OpenWriter(states+"/"+name, name, signer)
			if err != nil {
				return err
			}
			defer func() { _, _ = writer.Close(), os.RemoveAll(states+"/"+name) }()
			if err = writer.Append(simulatedRecords(name), nil); err == nil {
				_, err = writer.Send(b.Context(), objects, chain.Target{URL: url})
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
	return url
}

func simulatedRecords(user string) []chain.Record {
	records := make([]chain.Record, fleetOperationsEach)
	for i := range records {
		at, file := time.Now().Add(time.Duration(i-len(records))*time.Minute), fmt.Sprintf("src/file%d.go", i%100)
		line := fmt.Sprintf("sed -i s/old%d/new/ %s", i, file)
		records[i] = chain.Record{Time: at, Operation: api.Operation{
			ID: api.NewID(), Kind: "command", State: "committed", Mode: "staged", Profile: "default", User: user, Run: fmt.Sprint(user, "-", i/50),
			Workspace: "/work/app", Dir: "/work/app", Argv: []string{"bash", "-c", line}, Command: line, ExitCode: new(0),
			Started: at.UTC().Truncate(time.Second), DurationMS: 12, Summary: api.Summary{Modified: 1}, Changes: []api.Change{{Path: file, Change: "modified", Type: "file"}},
		}}
	}
	return records
}

func BenchmarkFleet(b *testing.B) {
	began := time.Now()
	url, reader := withFleet(b, fleetMachines), newMachine(b)
	b.Logf("%d machines with %d operations each took %v to set up", fleetMachines, fleetOperationsEach, time.Since(began).Round(time.Second))
	latest := []string{"log", "-n", "20", "--from", url}
	b.Run("cold-log", func(b *testing.B) {
		b.ReportMetric(reader.timed(b, "clawrun", latest...)/1000, "s")
		b.ReportMetric(0, "ns/op")
	})
	lines := strings.Split(strings.TrimSpace(reader.run(b, "clawrun", latest...)), "\n")
	if len(lines) != 20 {
		b.Fatalf("the log has %d lines", len(lines))
	}
	for _, query := range []struct {
		name string
		args []string
	}{{"warm-log", latest}, {"warm-show", []string{"show", strings.Fields(lines[0])[0], "--from", url}}, {"warm-inbox", []string{"inbox", "--from", url}}} {
		b.Run(query.name, func(b *testing.B) {
			sideBySide(b, 10, []string{"clawrun"}, func() []float64 { return []float64{reader.timed(b, "clawrun", query.args...)} })
		})
	}
	b.Run("sync-10-records", func(b *testing.B) {
		crowded, alone, empty := newMachine(b), newMachine(b), withFleet(b, 0)
		sideBySide(b, 20, []string{"full-bucket", "empty-bucket"}, func() []float64 {
			return []float64{crowded.timedSync(b, url), alone.timedSync(b, empty)}
		})
	})
}

func (m machine) timedSync(b *testing.B, url string) float64 {
	b.Helper()
	for range 10 {
		m.run(b, "clawrun", "-c", "echo more >>file")
	}
	return m.timedAlone(b, "clawrun", "sync", url)
}
