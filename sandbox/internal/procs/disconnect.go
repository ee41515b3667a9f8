package procs

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Disconnect shuts down the connections from a task's processes to the unix sockets of the host's servers that ends picks, by their paths.
// first is the PID, on the host, of the task's first process.
func Disconnect(first int, ends func(server string) bool) {
	task := networkOf(first)
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || task == "" || networkOf(pid) != task {
			continue
		}
		pidfd, err := unix.PidfdOpen(pid, 0)
		if err != nil {
			continue
		}
		if networkOf(pid) == task { // The PID may have passed to another process before it was opened.
			for _, number := range socketsOf(pid) {
				if socket, err := unix.PidfdGetfd(pidfd, number, 0); err == nil {
					if server := serverOutside(socket, task); server != "" && ends(server) {
						_ = unix.Shutdown(socket, unix.SHUT_RDWR) // This fails only if the connection has ended.
					}
					_ = unix.Close(socket)
				}
			}
		}
		_ = unix.Close(pidfd)
	}
}

func networkOf(pid int) string {
	namespace, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/ns/net")
	return namespace
}

func socketsOf(pid int) (numbers []int) {
	dir := "/proc/" + strconv.Itoa(pid) + "/fd/"
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		target, _ := os.Readlink(dir + entry.Name())
		if number, err := strconv.Atoi(entry.Name()); err == nil && strings.HasPrefix(target, "socket:") {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// serverOutside returns the path that a socket is connected to, or "" if its server is one of the task's own.
func serverOutside(socket int, task string) string {
	peer, _ := unix.Getpeername(socket)
	server, isUnix := peer.(*unix.SockaddrUnix)
	if !isUnix {
		return ""
	}
	if owner, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil && networkOf(int(owner.Pid)) == task {
		return ""
	}
	return server.Name
}
