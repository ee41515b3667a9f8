package launcher

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/user"
	"path"
	"strconv"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

const (
	scopePatience = 20 * time.Second
	cgroupRoot    = "/sys/fs/cgroup"
)

// enterScope moves this process, and so the daemon that it is about to start, to a systemd
// scope of its own. The daemon then outlasts the login session or unit that needed it first, is
// not held to that one's limits, and may make cgroups for commands, which go when the scope does.
// Without a suitable systemd it does nothing.
func enterScope() error {
	bus := managersBus()
	if bus == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), scopePatience)
	defer cancel()
	manager, err := systemd.NewConnection(func() (*dbus.Conn, error) {
		return dbus.Connect("unix:path="+bus, dbus.WithContext(ctx), dbus.WithAuth(dbus.AuthExternal(strconv.Itoa(os.Geteuid()))))
	})
	if err != nil {
		return err
	}
	defer manager.Close()
	name, done := fmt.Sprintf("clawrund-%08x.scope", rand.Uint32()), make(chan string, 1)
	if _, err := manager.StartTransientUnitContext(ctx, name, "fail", []systemd.Property{
		systemd.PropDescription("clawrun's daemon and its commands"),
		systemd.PropPids(0), // PID 0 means the sender, which is right in any PID namespace.
		{Name: "Delegate", Value: dbus.MakeVariant(true)},
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}, done); err != nil {
		return err
	}
	select {
	case result := <-done:
		if result != "done" {
			return fmt.Errorf("the start of %s ended as %q", name, result)
		}
	case <-ctx.Done():
		return ctx.Err()
	}
	return handDownControllers(name)
}

// managersBus returns the socket that leads to a systemd which lasts as long as the caller does, or "".
func managersBus() string {
	bus := "/run/dbus/system_bus_socket"
	if uid := os.Geteuid(); uid != 0 {
		// A user's manager ends with their last login, which a system service of theirs must not depend on.
		if !strings.Contains(ownCgroup(), fmt.Sprintf("/user-%d.slice/", uid)) && !lingers() {
			return ""
		}
		bus = fmt.Sprintf("/run/user/%d/bus", uid)
	}
	// With cgroup v1, commands could not get back the limits that the daemon leaves behind.
	if !exists("/run/systemd/system") || !exists(cgroupRoot+"/cgroup.controllers") || !exists(bus) {
		return ""
	}
	return bus
}

func lingers() bool {
	account, err := user.Current()
	return err == nil && exists("/var/lib/systemd/linger/"+account.Username)
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// ownCgroup returns this process's path in the hierarchy of version 2, or "".
func ownCgroup() string {
	lines, _ := os.ReadFile("/proc/self/cgroup")
	_, own, _ := strings.Cut("\n"+string(lines), "\n0::")
	return strings.TrimSpace(own)
}

// handDownControllers moves this process to a leaf cgroup, since a cgroup that has processes cannot limit its children.
func handDownControllers(scopeName string) error {
	scope := cgroupRoot + ownCgroup()
	if path.Base(scope) != scopeName {
		return fmt.Errorf("the process is in %s, not in %s", scope, scopeName)
	}
	controllers, err := os.ReadFile(scope + "/cgroup.controllers")
	if err != nil {
		return err
	}
	leaf := scope + "/daemon"
	err = errors.Join(os.Mkdir(leaf, 0o755), os.WriteFile(leaf+"/cgroup.procs", []byte("0"), 0))
	for _, controller := range strings.Fields(string(controllers)) {
		err = errors.Join(err, os.WriteFile(scope+"/cgroup.subtree_control", []byte("+"+controller), 0))
	}
	return err
}
