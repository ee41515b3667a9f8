package limits

import (
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/moby/sys/mountinfo"

	"clawrun/internal/base/safefs"
)

// membership is a process's cgroup in one hierarchy.
type membership struct {
	dir, top    string   // The hierarchy is mounted at top.
	controllers []string // This is empty with cgroup v2.
}

func (m membership) unified() bool { return len(m.controllers) == 0 }

// The hierarchies are mounted at boot, so they are read once.
var hierarchies = sync.OnceValues(func() ([]*mountinfo.Info, error) {
	return mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
})

// membershipsOf returns the cgroups of a process, given as a PID or "self".
func membershipsOf(process string) ([]membership, error) {
	lines, err := os.ReadFile("/proc/" + process + "/cgroup")
	if err != nil {
		return nil, err
	}
	mounts, err := hierarchies()
	return parseMemberships(string(lines), mounts), err
}

// parseMemberships leaves out a cgroup that no mount shows, such as one beyond this process's cgroup namespace.
func parseMemberships(lines string, mounts []*mountinfo.Info) []membership {
	var found []membership
	for line := range strings.Lines(lines) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) < 3 || safefs.Within(fields[2], "/..") {
			continue
		}
		member := membership{controllers: strings.FieldsFunc(fields[1], func(r rune) bool { return r == ',' })}
		for _, mount := range mounts {
			if safefs.Within(fields[2], mount.Root) && member.unified() == (mount.FSType == "cgroup2") &&
				(member.unified() || slices.Contains(strings.Split(mount.VFSOptions, ","), member.controllers[0])) {
				member.dir, member.top = path.Join(mount.Mountpoint, strings.TrimPrefix(fields[2], mount.Root)), mount.Mountpoint
				found = append(found, member)
				break
			}
		}
	}
	return found
}

// unifiedOf is zero for a process that has ended, or is in no cgroup of version 2.
func unifiedOf(process string) membership {
	all, _ := membershipsOf(process)
	if at := slices.IndexFunc(all, membership.unified); at >= 0 {
		return all[at]
	}
	return membership{}
}
