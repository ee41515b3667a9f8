package api

import (
	"net"
	"regexp"
	"strings"
	"time"

	"clawrun/sandbox/reach"
)

// GrantKind says what a grant's value names.
type GrantKind string

// These are the kinds of grant.
const (
	GrantPort      GrantKind = "port"
	GrantSocket    GrantKind = "socket"
	GrantEnv       GrantKind = "env"
	GrantPath      GrantKind = "path"
	GrantDomain    GrantKind = "domain"
	GrantAddress   GrantKind = "address"
	GrantGitHub    GrantKind = "github"
	GrantSSH       GrantKind = "ssh"
	GrantSigning   GrantKind = "signing"
	GrantDocker    GrantKind = "docker"   // The value is a container engine's socket.
	GrantDatabase  GrantKind = "database" // The value is a URL without a password.
	GrantKey       GrantKind = "key"      // The value is the name of a variable, or of a preset.
	GrantGPU       GrantKind = "gpu"
	GrantDevice    GrantKind = "device"
	GrantBrowser   GrantKind = "browser"   // This allows the browser's tools of level 2, for one run.
	GrantOnce      GrantKind = "once"      // This allows, once, a call that was held before it ran. The value is its hash.
	GrantAlways    GrantKind = "always"    // This allows such a call until the grant expires.
	GrantCommand   GrantKind = "command"   // This allows the commands that fit a template.
	GrantDirectory GrantKind = "directory" // This allows any change in a directory.
)

// Grant is something that the user has allowed a workspace's commands. Its JSON
// is both what --json prints and what is stored.
type Grant struct {
	Workspace string    `json:"workspace"`
	Kind      GrantKind `json:"kind"`
	Value     string    `json:"value,omitempty"`
	Writable  bool      `json:"writable,omitempty"` // Writable applies only to a grant of a path.
	// Prod and MaxSize apply to a database. No image is made of one that is in production, or that has more bytes.
	Prod    bool  `json:"prod,omitempty"`
	MaxSize int64 `json:"max_size,omitempty"`
	// Host is where a key may be sent, with its port unless that is 443. A key has one grant for each of its hosts.
	Host string `json:"host,omitempty"`
	// From is the command that prints a key. Prefix is the well-known start of its value, such as ghp_, which its placeholder keeps.
	From   string `json:"from,omitempty"`
	Prefix string `json:"prefix,omitempty"`
	// OpenedBy is the operation whose approval made a path writable. The grant is Closed while that is rolled back, or the directory is gone.
	OpenedBy string `json:"opened_by,omitempty"`
	Closed   bool   `json:"closed,omitempty"`
	// Forbidden says why the machine's policy keeps the grant from counting. It is set only in a list of grants.
	Forbidden string `json:"forbidden,omitempty"`
	// Proof is the level that was given for a grant that lets policy pass commands. It passes no risk that needs more.
	Proof ProofLevel `json:"proof,omitempty"`
	// The fields below are for grants that are limited in time or in uses.
	About   string    `json:"about,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	Uses    int       `json:"uses,omitempty"`
	Since   time.Time `json:"since,omitzero"`    // Since is when a grant of a directory began, or an approval opened a path.
	Release int64     `json:"release,omitempty"` // The grant ends when this build of clawrund is replaced.
}

// DeniedSSH is the kind of denial for git's connection to an SSH host. The denial's target is the host.
const DeniedSSH reach.DenialKind = "ssh"

// Host is a git host. User and Port may be empty.
type Host struct{ User, Name, Port string }

// ParseHost reads [USER@]NAME[:PORT]. It rejects anything that ssh or a shell could read as an option or as syntax.
func ParseHost(written string) (host Host, valid bool) {
	if user, rest, found := strings.Cut(written, "@"); found {
		host.User, written = user, rest
	}
	var err error
	if host.Name, host.Port, err = net.SplitHostPort(written); err != nil {
		host.Name = strings.Trim(written, "[]")
	}
	host.Name = strings.ToLower(host.Name)
	return host, host.Valid()
}

// Valid reports whether ParseHost could have returned the host.
func (h Host) Valid() bool {
	isName := regexp.MustCompile(`^(\w[\w.-]*|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)$`).MatchString
	return isName(h.Name) && (h.User == "" || isName(h.User) && !strings.Contains(h.User, ":")) && len(h.Port) < 6 && strings.Trim(h.Port, "0123456789") == ""
}

func (h Host) String() string {
	text := h.Name
	if h.Port != "" {
		text = net.JoinHostPort(h.Name, h.Port)
	}
	return strings.TrimPrefix(h.User+"@"+text, "@")
}

// Covers reports whether a grant for h admits other. What h leaves out can be anything.
func (h Host) Covers(other Host) bool {
	return h.Name == other.Name && (h.User == "" || h.User == other.User) && (h.Port == "" || h.Port == other.Port || h.Port == "22" && other.Port == "")
}
