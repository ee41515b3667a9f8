package ahead

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/blob"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAScanReadsEachNewFileOnceItHasRested(t *testing.T) {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	shell := func(script string) {
		time.Sleep(20 * time.Millisecond) // Before Linux 6.13, change times move only with the clock's tick.
		if output, err := exec.Command("sh", "-ec", `cd "$0"; `+script, dir).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	shell("mkdir -p lower upper/a/b; echo same >lower/same; echo same >upper/same; printf 1 >upper/a/b/one; mkfifo upper/fifo; ln -s a upper/link")
	layer, blobs := Layer{must(safefs.Open(dir + "/upper")), must(safefs.Open(dir + "/lower"))}, must(blob.Open(dir+"/blobs"))
	defer layer.Upper.Close()
	defer layer.Lower.Close()
	defer blobs.Close()
	var prepared blob.Prepared
	defer prepared.Close()
	s, top := newScan(blobs.Preparing(&prepared), nil), new(directory)
	want := func(when string, restedBy time.Duration, bytes int64) {
		t.Helper()
		s.restedBy, s.bytes = time.Now().Add(restedBy), 0
		if s.layer(layer, top); s.bytes != bytes {
			t.Errorf("%s, the scan read %d bytes, and not %d", when, s.bytes, bytes)
		}
	}
	want("before the files have rested", -time.Hour, 0)
	want("once they have", time.Hour, 1)
	want("with nothing new", time.Hour, 0)
	shell("printf 22 >upper/a/b/two")
	want("with a new file below an unchanged directory", time.Hour, 2)
	shell("mv upper/a upper/moved")
	want("after a rename", time.Hour, 0)
}
