package client

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"clawrun/browser/call"
	"clawrun/internal/wire"
)

// Browse asks for a verb or a tool of the managed browser. To the user, it names the holder of a port that is
// in use: from its user namespace, the daemon cannot see that.
func (c Client) Browse(request wire.Browse) (call.Answer, error) {
	reply, err := c.Ask(wire.Request{Browse: &request}, nil)
	if failure, is := errors.AsType[*wire.Failure](err); is && failure.Port != nil && failure.Host == "" && request.Asker != wire.AnAgent && !c.Inside {
		inUse := failure.Port
		inUse.PID, inUse.Cmdline = holderOf(inUse.Port)
		program, _, _ := strings.Cut(inUse.Cmdline, " serve --home ")
		inUse.Ours = inUse.Ours || filepath.Base(program) == "clawrund"
		err = wire.PortFailure(inUse)
	}
	if err != nil {
		return call.Answer{}, err
	}
	return *reply.Browsed, nil
}

// holderOf returns the first process that listens on a TCP port of the loopback, as far as this user can see.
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
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); sockets[target] {
			if holder, _ := strconv.Atoi(strings.Split(descriptor, "/")[2]); pid == 0 || holder < pid {
				pid = holder
			}
		}
	}
	words, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return pid, strings.TrimSpace(strings.ReplaceAll(string(words), "\x00", " "))
}
