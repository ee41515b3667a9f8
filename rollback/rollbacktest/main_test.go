package rollbacktest_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"clawrun/rollback/rollbacktest"
)

// TestMain builds clawrun, and gives it a scratch home and state.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "rollbacktest-")
	if err != nil {
		log.Fatal(err)
	}
	output, err := exec.Command("make", "-C", "../..", "build", "BIN="+dir+"/bin").CombinedOutput()
	err = errors.Join(err, os.Mkdir(dir+"/home", 0o700), os.Setenv("HOME", dir+"/home"), os.Setenv("CLAWRUN_HOME", dir+"/state"), os.Setenv("PATH", dir+"/bin:"+os.Getenv("PATH")))
	if err == nil {
		m.Run()
		err = exec.Command("clawrun", "stop").Run()
	}
	if err = errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatalf("%v\n%s", err, output)
	}
}

// watched is a test whose failures are expected.
type watched struct {
	testing.TB
	said string
}

func (w *watched) Errorf(format string, args ...any) { w.said += fmt.Sprintf(format, args...) }

func (w *watched) Fatalf(format string, args ...any) {
	w.Errorf(format, args...)
	runtime.Goexit()
}

func TestFailuresAreReported(t *testing.T) {
	for want, test := range map[string]func(t *watched, dir string){
		`made the changes ["added a"]`: func(t *watched, dir string) { rollbacktest.Run(t, dir, "touch", "a").WantChanges(t, "added b") },
		"did not run":                  func(t *watched, dir string) { rollbacktest.Run(t, dir+"/missing", "true") },
		"a: was modified": func(t *watched, dir string) {
			rollbacktest.Run(t, dir, "touch", "a")
			_ = os.WriteFile(dir+"/a", []byte("the test's own"), 0o600)
		},
	} {
		w, dir, done := &watched{}, t.TempDir(), make(chan struct{})
		t.Run(want, func(t *testing.T) {
			w.TB = t
			go func() { defer close(done); test(w, dir) }()
			<-done
		})
		if !strings.Contains(w.said, want) {
			t.Errorf("the test was told %q, want %q", w.said, want)
		}
	}
}
