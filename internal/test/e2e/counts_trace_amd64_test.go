package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/test/counter"
)

func init() { helpers["counttrue"] = countTrue }

// fixedRoot makes a root filesystem that is the same on every machine, since a command's work depends on the mounts and on /etc.
// One core makes the counts the same for any number of them, and the tracing several times faster.
const fixedRoot = `
	cd "$1"
	mkdir -p etc usr/bin home/user/project var/tmp tmp run opt/clawrun sys/fs/cgroup
	mount -n -t cgroup2 -o ro none sys/fs/cgroup
	echo 'user:x:1000:1000::/home/user:/bin/sh' >etc/passwd
	echo 'user:x:1000:' >etc/group
	echo '127.0.0.1 localhost' >etc/hosts
	echo 'nameserver 127.0.0.1' >etc/resolv.conf
	cp /bin/true usr/bin
	ln -s /opt/clawrun/e2e.test usr/bin/counttrue
	cp -L --parents $(ldd /bin/true "$2/clawrun-runc" | grep -o '/[^ ]* (' | tr -d '(' | sort -u) .
	exec taskset -c "$3" bwrap --unshare-all --uid 1000 --gid 1000 --cap-drop ALL --hostname host --as-pid-1 --die-with-parent \
		--bind . / --ro-bind "$2" /opt/clawrun --proc /proc --dev /dev --chdir /home/user/project \
		--clearenv --setenv HOME /home/user --setenv PATH /opt/clawrun:/usr/bin counttrue`

// countApart returns the counts of several warm commands of an ordinary user. Every process ends with the helper, which is PID 1.
func countApart(t *testing.T) []map[string]counter.Counts {
	t.Helper()
	runtime.LockOSThread() // The helper dies with the thread that started it.
	defer runtime.UnlockOSThread()
	var core uint32
	if _, _, errno := unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0); errno != 0 {
		t.Fatal(errno)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	root := scratchDir(t)
	var stderr bytes.Buffer
	helper := exec.CommandContext(ctx, "unshare", "--map-root-user", "--mount", "--cgroup", "sh", "-ec", fixedRoot, "sh", root, binDir(), fmt.Sprint(core))
	helper.Dir, helper.Env, helper.Stderr = root, []string{"PATH=" + systemPath}, &stderr
	if os.Geteuid() == 0 {
		helper.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: ordinaryID, Gid: ordinaryID}}
		if err := os.Chown(root, ordinaryID, ordinaryID); err != nil {
			t.Fatal(err)
		}
	}
	output, err := helper.Output()
	if err != nil {
		t.Fatalf("count a warm `true`: %v\n%s", err, &stderr)
	}
	return decode[[]map[string]counter.Counts](t, string(output))
}

// countTrue is the helper counttrue.
func countTrue([]string) error {
	if os.Getpid() != 1 {
		return errors.New("counttrue traces every process, so it must be PID 1 of a namespace of its own")
	}
	for range 5 {
		if output, err := exec.Command("clawrun", "--", "true").CombinedOutput(); err != nil {
			return fmt.Errorf("warm up: %w\n%s", err, output)
		}
	}
	groups, err := daemonAndInit()
	if err != nil {
		return err
	}
	tracer, err := counter.New()
	if err != nil {
		return err
	}
	// A task is tended by the clock, whether or not a command runs.
	tracer.SkipProgram, tracer.SkipGoroutine = "true", "clawrun/sandbox.(*Task).tend"
	if err := tracer.Attach(groups); err != nil {
		return err
	}
	rounds := make([]map[string]counter.Counts, 5)
	for i := range rounds {
		client := exec.Command("clawrun", "--", "true")
		client.Stdout, client.Stderr = os.Stderr, os.Stderr // These are pipes, as an agent's are.
		if rounds[i], err = tracer.Run(client, "client"); err != nil {
			return err
		}
	}
	return json.NewEncoder(os.Stdout).Encode(rounds)
}

// daemonAndInit groups all other processes by PID. Those in the task count as init, and the shim counts as the daemon.
func daemonAndInit() (map[int]string, error) {
	var status api.Status
	output, err := exec.Command("clawrun", "status", "--json").Output()
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(output, &status); err != nil || len(status.Tasks) != 1 {
		return nil, fmt.Errorf("want one task in %s", output)
	}
	task, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", status.Tasks[0].PID))
	if err != nil {
		return nil, err
	}
	groups := map[int]string{}
	programs, _ := filepath.Glob("/proc/[0-9]*/exe") // The pattern is valid.
	for _, program := range programs {
		pid, _ := strconv.Atoi(strings.Split(program, "/")[2])
		if _, err := os.Stat(program); err != nil || pid == 1 {
			continue // A zombie has no program.
		}
		groups[pid] = "daemon"
		if namespace, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", pid)); namespace == task {
			groups[pid] = "init"
		}
	}
	return groups, nil
}
