package verbs

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"clawrun/internal/api"
	"clawrun/internal/base/safefs"
	"clawrun/internal/cli/shell"
	"clawrun/internal/config/workspace"
	"clawrun/internal/policy/ceiling"
	"clawrun/internal/policy/devices"
	"clawrun/profiles"
	"clawrun/sandbox/command"
)

// granting holds the arguments and the workspace of one call of allow, revoke or grants.
type granting struct {
	here                workspace.Surroundings
	workspace, profiles string
	args                []string
}

var errNotText = errors.New("cannot be kept, since its path or the workspace's is not UTF-8; rename it")

// withoutValue lists the kinds of grant that take no value.
var withoutValue = []api.GrantKind{api.GrantSigning, api.GrantGPU}

// grantKinds checks and normalises the value of each kind of grant. An error continues a sentence that starts with the value.
var grantKinds = map[api.GrantKind]func(g granting, written string) (string, error){
	api.GrantPort: func(_ granting, written string) (string, error) {
		port, err := strconv.ParseUint(written, 10, 16)
		if err != nil || port == 0 {
			return "", errors.New("is not a port; use a number from 1 to 65535")
		}
		return strconv.FormatUint(port, 10), nil
	},
	// A socket keeps the name by which programs look for it, which may be a symlink.
	api.GrantSocket: func(g granting, written string) (string, error) {
		if strings.HasPrefix(written, "@") {
			return "", errors.New("is an abstract socket, which cannot be allowed; name the service's socket file or port")
		}
		return g.absolute(written)
	},
	api.GrantPath:   granting.absolute,
	api.GrantEnv:    func(_ granting, written string) (string, error) { return profiles.VariablePattern(written) },
	api.GrantDomain: func(_ granting, written string) (string, error) { return profiles.Domain(written) },
	api.GrantAddress: func(_ granting, written string) (string, error) {
		_, _, err := profiles.Address(written)
		return written, err
	},
	api.GrantGitHub: func(g granting, written string) (string, error) {
		return g.host(written[strings.LastIndexByte(written, '@')+1:])
	},
	api.GrantSSH:    granting.host,
	api.GrantDocker: granting.engineSocket,
	// A database's URL may hold a password, which no error may repeat, so databaseGrant and namedDatabases read it.
	api.GrantDatabase: nil,
	// The same holds for what is given as the name of a key, which parseKeys reads.
	api.GrantKey: nil,
	api.GrantBrowser: func(_ granting, run string) (string, error) {
		if run == "" {
			return "", errors.New("is not a run; `clawrun log` shows the runs")
		}
		return run, nil
	},
	api.GrantOnce:    func(_ granting, hash string) (string, error) { return hash, nil },
	api.GrantAlways:  func(_ granting, hash string) (string, error) { return hash, nil },
	api.GrantCommand: func(_ granting, written string) (string, error) { return profiles.Template(written) },
	api.GrantDirectory: func(g granting, written string) (string, error) {
		dir, err := g.absolute(written)
		return safefs.Resolve(dir, safefs.FileType).Path, err
	},
	// A device keeps its name too, so that a symlink follows it to another number.
	api.GrantDevice: granting.absolute,
	api.GrantGPU: func(granting, string) (string, error) {
		return "", errors.New("is too much, since gpu takes no value; to pass only some GPUs, name their files with `clawrun allow device`")
	},
	api.GrantSigning: func(granting, string) (string, error) {
		return "", errors.New("is too much, since signing takes no value; git's own settings choose the key")
	},
}

func (g granting) absolute(written string) (string, error) {
	if rest, inHome := strings.CutPrefix(written+"/", "~/"); inHome {
		written = g.here.Home + "/" + rest
	} else if written == "" || strings.Contains(written, "*") {
		return "", errors.New("is not one path; name a file or a directory")
	} else if !filepath.IsAbs(written) {
		written = g.here.Dir + "/" + written
	}
	return filepath.Clean(written), nil
}

func (granting) host(written string) (string, error) {
	host, valid := api.ParseHost(written)
	if !valid {
		return "", errors.New("is not a host; write it like github.com or git@example.com:2222, with no path")
	}
	return host.String(), nil
}

func (g granting) defaults(kind api.GrantKind) (values []string) {
	for _, remote := range workspace.Remotes(g.workspace) {
		host, _, isShort := strings.Cut(remote, ":")
		if address, err := url.Parse(remote); err == nil && strings.Contains(address.Scheme, "ssh") && address.Host != "" {
			host = strings.TrimPrefix(address.User.Username()+"@"+address.Host, "@")
		} else if !isShort || strings.Contains(remote, "://") || strings.Contains(remote, "::") || strings.Contains(host, "/") {
			continue
		}
		if kind == api.GrantSSH && !slices.Contains(values, host) {
			values = append(values, host)
		}
	}
	return values
}

// check makes sure that a grant can take effect, and decides whether a path is to write.
func (g granting) check(grant *api.Grant, read, write bool) error {
	switch grant.Kind {
	case api.GrantDocker:
		if err := checkEngine(grant.Value); err != nil {
			return err
		}
		return g.check(&api.Grant{Kind: api.GrantSocket, Value: grant.Value}, read, write)
	case api.GrantGPU:
		return prepareGPU()
	case api.GrantDevice:
		return devices.Host.Check(grant.Value)
	default:
	}
	if grant.Kind == api.GrantDirectory && (safefs.FileType(grant.Value) != unix.S_IFDIR || !safefs.Within(grant.Value, g.workspace)) {
		return fmt.Errorf("%s is not a directory in the workspace %s; name one", grant.Value, g.workspace)
	}
	if grant.Kind != api.GrantPath && grant.Kind != api.GrantSocket {
		return nil
	}
	found := safefs.Resolve(grant.Value, safefs.FileType)
	fileType := safefs.FileType(found.Path)
	switch {
	case fileType == unix.S_IFCHR, fileType == unix.S_IFBLK:
		return fmt.Errorf("%s is a device; use `clawrun allow device`", grant.Value)
	case safefs.Within(found.Path, safefs.Resolve(g.here.State, safefs.FileType).Path), safefs.WithinAny(found.Path, []string{"/proc", "/sys", command.OwnDir}),
		safefs.Within(found.Path, "/dev") && !safefs.Within(found.Path, "/dev/shm"):
		return fmt.Errorf("%s belongs to clawrun or to the kernel, and cannot be allowed; do that work outside clawrun", found.Path)
	case found.Through([]string{g.workspace}):
		return fmt.Errorf("%s leads through a symlink in the workspace, which a command could change; name %s itself", grant.Value, found.Path)
	case fileType == 0 && write:
		if err := os.MkdirAll(found.Path, 0o777); err != nil {
			return fmt.Errorf("%w; create the directory first", err)
		}
		fileType = unix.S_IFDIR
	case fileType == 0:
		return fmt.Errorf("%s does not exist; check the path, or for a new directory add --write", grant.Value)
	case grant.Kind == api.GrantSocket && fileType != unix.S_IFSOCK:
		return fmt.Errorf("%s is not a socket; name the socket itself, or use `clawrun allow path`", grant.Value)
	case grant.Kind == api.GrantSocket && safefs.Within(found.Path, g.workspace):
		return fmt.Errorf("%s lies in the workspace, where no socket of the host's can be shown; have the server put it elsewhere, or allow its port", grant.Value)
	case grant.Kind == api.GrantSocket:
		return nil
	case fileType != unix.S_IFDIR && fileType != unix.S_IFREG:
		return fmt.Errorf("%s is neither a file nor a directory; for a socket, use `clawrun allow socket`", grant.Value)
	}
	unseen, err := g.isUnseen(grant.Value, found.Path, fileType)
	if grant.Writable = write || !read && !unseen; err != nil || !grant.Writable {
		return err
	}
	if fileType != unix.S_IFDIR {
		return fmt.Errorf("%s is a file, and only a directory can be made writable; name %s, or add --read", grant.Value, filepath.Dir(grant.Value))
	}
	if below, _ := mountinfo.GetMounts(mountinfo.PrefixFilter(found.Path)); found.Path == "/" || slices.ContainsFunc(below, func(mount *mountinfo.Info) bool { return mount.Mountpoint != found.Path }) {
		return fmt.Errorf("%s has a mount below it, which an overlay cannot cover; name a directory further down", found.Path)
	}
	grant.Value = found.Path
	return nil
}

// isUnseen reports whether commands get a path hidden, redacted or replaced by a private one.
func (g granting) isUnseen(named, resolved string, fileType uint32) (bool, error) {
	profile, err := profiles.Library(g.profiles).Load(shell.ChosenProfile(""))
	if err == nil {
		profile, err = ceiling.Over(profile.Tighten(filepath.Join(g.workspace, profiles.WorkspaceFile)))
	}
	places := profiles.Places{Home: g.here.Home, Workspace: g.workspace, Getenv: os.Getenv}
	unseen := slices.Concat(profile.Filesystem.Hidden, profile.Filesystem.Redacted, []string{profiles.PrivateCache, "/run"})
	if fileType == unix.S_IFREG && !safefs.Within(named, g.here.Home) {
		unseen = append(unseen, "/tmp", "/var/tmp", "/dev/shm")
	}
	for _, pattern := range places.Expand(unseen) {
		target := safefs.Resolve(pattern, safefs.FileType).Path
		for _, dir := range []string{named, resolved} {
			for ; dir != "/"; dir = filepath.Dir(dir) {
				if safefs.Matches(pattern, dir) || safefs.Matches(target, dir) {
					return true, err
				}
			}
		}
	}
	return false, err
}
