package limits

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/moby/sys/mountinfo"
)

func TestOnlyTighterLimitsAreInherited(t *testing.T) {
	top := t.TempDir()
	for name, content := range map[string]string{
		"user/memory.max": "100\n", "user/pids.max": "9000\n",
		"user/slice/memory.max": "200\n", "user/slice/cpu.max": "50000 100000\n", "user/slice/memory.high": "70\n",
		"user/slice/unit/memory.high": "80\n", "user/slice/unit/pids.max": "4000\n", "user/slice/unit/memory.swap.max": "0\n", "user/slice/unit/cpu.max": "max 100000\n",
		"user/scope/pids.max": "4000\n", "user/scope/cpu.max": "10000 10000\n", "user/scope/task/memory.max": "max\n",
	} {
		name = filepath.Join(top, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want := []Bound{{"memory.high", "70", 70}, {"memory.swap.max", "0", 0}, {"cpu.max", "50000 100000", 0.5}}
	if got := tighterBounds(top+"/user/slice/unit", top+"/user/scope/task", top); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := tighterBounds(top+"/user/scope", top+"/user/scope/task", top); got != nil {
		t.Errorf("a cgroup's own child would get %v", got)
	}
}

func TestMembershipsOfBothVersions(t *testing.T) {
	mounts := []*mountinfo.Info{
		{Root: "/docker", Mountpoint: "/cg/cpu", FSType: "cgroup", VFSOptions: "rw,cpu,cpuacct"},
		{Root: "/", Mountpoint: "/cg/unified", FSType: "cgroup2"},
	}
	got := parseMemberships("3:pids:/unmounted\n2:cpu,cpuacct:/docker/a\n0::/a:b.scope\n0::/../beyond\n", mounts)
	want := []membership{{"/cg/cpu/a", "/cg/cpu", []string{"cpu", "cpuacct"}}, {"/cg/unified/a:b.scope", "/cg/unified", []string{}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
