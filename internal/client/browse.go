package client

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"clawrun/browser/call"
	"clawrun/internal/api"
)

// Browse asks for a verb or a tool of the managed browser. If the port is in use, the client tells the user
// which process holds it, since the daemon cannot see that from its user namespace.
func (c Client) Browse(request api.Browse) (call.Answer, error) {
	reply, err := c.Ask(api.Request{Browse: &request}, nil)
	if failure, is := errors.AsType[*api.Failure](err); is && failure.Port != nil && failure.Host == "" && request.Asker != api.AnAgent && !c.Inside {
		inUse := failure.Port
		inUse.PID, inUse.Cmdline = holderOf(inUse.Port)
		program, _, _ := strings.Cut(inUse.Cmdline, " serve --home ")
		inUse.Ours = inUse.Ours || filepath.Base(program) == "clawrund"
		err = api.PortFailure(inUse)
	}
	if err != nil {
		return call.Answer{}, err
	}
	return *reply.Browsed, nil
}

// holderOf returns the process that listens on a TCP port of the loopback, as far as this user can see.
func holderOf(port uint16) (pid int, cmdline string) {
	const listening = "0A"
	sockets := map[string]bool{}
	for _, file := range []string{"tcp", "tcp6"} {
		table, _ := os.ReadFile("/proc/net/" + file)
		for line := range strings.Lines(string(table)) {
			fields := strings.Fields(line)
			if address, _, _ := strings.Cut(fields[1], ":"); strings.HasSuffix(fields[1], fmt.Sprintf(":%04X", port)) && fields[3] == listening &&
				(strings.Trim(address, "0") == "" || strings.HasSuffix(address, "0100007F")) {
				sockets["socket:["+fields[9]+"]"] = true
			}
		}
	}
	// The newest processes come first, so that the search ends before it reaches the system's own.
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if number, err := strconv.Atoi(entry.Name()); err == nil && number > 1 && len(sockets) > 0 {
			pids = append(pids, number)
		}
	}
	slices.Sort(pids)
	for _, candidate := range slices.Backward(pids) {
		for ; candidate > 1 && holds(candidate, sockets); candidate = parentOf(candidate) {
			pid = candidate
		}
		if pid != 0 {
			break
		}
	}
	words, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return pid, strings.TrimSpace(strings.ReplaceAll(string(words), "\x00", " "))
}

func holds(pid int, sockets map[string]bool) bool {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	return slices.ContainsFunc(descriptors, func(descriptor string) bool {
		target, _ := os.Readlink(descriptor)
		return sockets[target]
	})
}

func parentOf(pid int) (parent int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	_, _ = fmt.Sscan(rest, &parent) // The result is 0 if the process has ended.
	return parent
}
