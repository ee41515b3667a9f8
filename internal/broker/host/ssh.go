package host

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/api"
)

var gitServices = []string{"git-upload-pack", "git-receive-pack", "git-upload-archive", "git-lfs-authenticate upload", "git-lfs-authenticate download"}

// serveGit runs one of git's services on the host through the user's ssh, and nothing else.
func (c brokeredCall) serveGit(stdio []int) (reply api.BrokerReply, err error) {
	if !slices.Contains(gitServices, c.Service) || len(stdio) != 3 || c.Repository == "" || c.Repository[0] == '-' ||
		strings.ContainsFunc(c.Repository, func(r rune) bool { return r < ' ' || strings.ContainsRune(`'\!`, r) }) {
		return reply, errors.New("the SSH grant serves git's fetch and push alone, to a repository with a plain name; run anything else outside clawrun")
	}
	line := cmp.Or(os.Getenv("GIT_SSH_COMMAND"), c.gitSetting("core.sshCommand"), `"${GIT_SSH:-ssh}"`)
	args := []string{"-Tax", "-o", "BatchMode=yes", "-o", "ClearAllForwardings=yes", "-o", "EscapeChar=none", "-o", "SendEnv=GIT_PROTOCOL"}
	if c.Host.Port != "" {
		args = append(args, "-p", c.Host.Port)
	}
	args = append(args, strings.TrimPrefix(c.Host.User+"@"+c.Host.Name, "@"))
	if err := c.checkRepository(line, args); err != nil {
		return reply, err
	}
	service, direction, _ := strings.Cut(c.Service, " ")
	ssh := c.shell(line, append(args, strings.TrimSpace(fmt.Sprintf("%s '%s' %s", service, c.Repository, direction)))...)
	if c.Protocol == "version=2" {
		ssh.Env = append(ssh.Env, "GIT_PROTOCOL="+c.Protocol)
	}
	var files [3]*os.File
	for i, fd := range stdio {
		own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return reply, err
		}
		files[i] = os.NewFile(uintptr(own), "git")
		defer func() { _ = files[i].Close() }()
	}
	ssh.Stdin, ssh.Stdout, ssh.Stderr = files[0], files[1], files[2]
	return reply, ssh.Run()
}

// checkRepository refuses a repository on this same machine that is hidden, or that a command
// could have made, since its hooks would run outside the sandbox.
func (c brokeredCall) checkRepository(line string, args []string) error {
	settings := map[string]string{"hostname": c.Host.Name, "user": c.Host.User}
	resolved, _ := c.shell(line, append([]string{"-G"}, args...)...).Output()
	for setting := range strings.Lines(string(resolved)) {
		key, value, _ := strings.Cut(strings.TrimSpace(setting), " ")
		settings[key] = value
	}
	if !isThisMachine(settings["hostname"]) {
		return nil
	}
	account, repository := settings["user"], c.Repository
	if named, inHome := strings.CutPrefix(repository, "~"); inHome {
		named, repository, _ = strings.Cut(named, "/")
		account, repository = cmp.Or(named, account), "./"+repository
	}
	if !path.IsAbs(repository) {
		home := os.Getenv("HOME")
		if found, err := user.Lookup(account); err == nil {
			home = found.HomeDir
		}
		repository = home + "/" + repository
	}
	// Git tries these endings, and follows a .git file wherever it points.
	for _, ending := range []string{"", ".git", "/.git", ".git/.git"} {
		if touches(strings.TrimRight(repository, "/")+ending, slices.Concat(c.Untrusted, c.Hidden, []string{"/proc", "/dev"})) {
			return fmt.Errorf("%s is this machine, and %s is hidden from commands or theirs to change; use a repository elsewhere", c.Host.Name, c.Repository)
		}
	}
	return nil
}

func isThisMachine(name string) bool {
	addresses, _ := net.LookupIP(name)
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(addresses, func(address net.IP) bool {
		return address.IsLoopback() || address.IsUnspecified() || slices.ContainsFunc(own, func(candidate net.Addr) bool {
			network, is := candidate.(*net.IPNet)
			return is && network.IP.Equal(address)
		})
	})
}
