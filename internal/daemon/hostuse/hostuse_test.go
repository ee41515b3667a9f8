package hostuse

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestPIDsAsToolsWriteThem(t *testing.T) {
	for record, want := range map[string]int{
		"123": 123, "123\n/data\n1700000000\n": 123, "       123\r\n": 123, "123 somehost": 123, `{"pid": 123, "port": 80}`: 123, "PID=123\n": 123,
		"": 0, "# yarn lockfile v1\n": 0, "1700000000\n": 0, "1.2.3\n": 0, `{"rapid": 123}`: 0,
	} {
		if got := pidIn(record, false); got != want {
			t.Errorf("a file with %q names %d", record, got)
		}
	}
	for target, want := range map[string]int{"123": 123, "some-host-123": 123, "me@host.123:1700000000": 123, "127.0.0.1:+123": 123, "../elsewhere": 0} {
		if got := pidIn(target, true); got != want {
			t.Errorf("a link to %q names %d", target, got)
		}
	}
}

func TestOnlyAProcessThatCouldHaveWrittenTheFileCounts(t *testing.T) {
	dir := t.TempDir()
	reason := func(name string, age time.Duration) string {
		name = dir + "/" + name
		if err := os.WriteFile(name, fmt.Appendln(nil, os.Getpid()), 0o644); err != nil || os.Chtimes(name, time.Time{}, time.Now().Add(-age)) != nil {
			t.Fatal(err)
		}
		return Find(name, nil).Reason
	}
	if found := reason("server.pid", 0); !strings.Contains(found, fmt.Sprint("process ", os.Getpid())) {
		t.Errorf("this process's own file %s", found)
	}
	if found := reason("server.pid", time.Hour); found != "" {
		t.Errorf("a file from before this process %s", found)
	}
	if found := reason("rapid.block", 0); found != "" {
		t.Errorf("a file that only holds the same number %s", found)
	}
}

func FuzzPID(f *testing.F) {
	f.Add("123\n", false)
	f.Add("me@host.123:456", true)
	f.Fuzz(func(t *testing.T, record string, isLink bool) {
		if pid := pidIn(record, isLink); pid != 0 && !strings.Contains(record, fmt.Sprint(pid)) {
			t.Errorf("%d is not in %q", pid, record)
		}
	})
}
