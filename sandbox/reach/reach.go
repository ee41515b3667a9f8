// Package reach says what a command may reach, and what it was refused. Like
// command, it can be used without linking the runtime.
package reach

import "net/netip"

// Files is a command's view of the host, which is otherwise all readable and
// read-only. Paths are absolute, and need not exist.
type Files struct {
	Home string
	// Roots get an overlay for each command. They exist, have no symlinks, and do not overlap.
	Roots []string
	// OwnRoots shows the roots even if they lie where no command may look.
	OwnRoots bool
	// Programs replace the host's, with these scripts.
	Programs map[string]string
	// Links are symlinks that only the view has, with their targets.
	Links map[string]string
	// Proxied files and directories are read-only, and a sandbox.Proxy changes them for the command. In a
	// directory the command sees the host's own inodes, so its locks and databases are shared with the host.
	Proxied []string
	// Layered directories are like Prefixes, whatever RealCaches says.
	Layered []string
	// Hidden paths are absent. A * stands for any part of a name.
	Hidden []string
	// Readable paths are shown although they lie in a hidden or private place.
	Readable []string
	// Redacted files are shown as a copy without their secrets.
	Redacted []string
	// Appended has lines to show at the end of settings files, by path. A missing file is shown with only those.
	Appended map[string]string
	// Secrets are files that only the view has, with their content. Their mode is 0600.
	Secrets map[string]string
	// Sockets can be connected to.
	Sockets []string
	// Devices can be opened. Each is a device in /dev, a symlink to one, or a directory of them. A * stands for any part of a name.
	Devices []string
	// Caches show the host's content, and keep what is written in a lasting layer
	// of the task's own. Prefixes are the same, but only where the host has them.
	Caches, Prefixes []string
	// Private directories are such a layer over nothing.
	Private []string
	// RealCaches lets writes to Caches and Prefixes through to the host.
	RealCaches bool
}

// Home says how one command's home differs from the host's.
type Home struct {
	// Kept is a directory whose tree is shown over home, or "".
	Kept string
	// Removed paths are absent, unless Kept has them.
	Removed []string
	// Version must change whenever those two do.
	Version uint64
	// Scratch is the directory in which the command gets layers for its writes. If it is "", home is read-only.
	Scratch string
}

// HomeLayer is the upper directory of an overlay on home or, where home has mounts in it, on a part.
// The overlay has the userxattr option. The lists are relative to Root.
type HomeLayer struct {
	Root, Upper string
	// Hidden paths are absent, and Redacted files lack their secrets. A * stands for any part of a name.
	Hidden, Redacted []string
	// Imitated directories are shown with the host's mode, but not its other attributes.
	Imitated []string
}

// Mode says how much of the network a command reaches.
type Mode string

// The modes.
const (
	Open      Mode = "open"      // Every public address is admitted.
	Allowlist Mode = "allowlist" // Only Domains are admitted, over HTTPS.
	None      Mode = "none"      // Nothing is admitted, whatever is granted.
)

// Network says what a command may connect to.
type Network struct {
	Mode Mode
	// Domains may begin with "*.". In Open mode, their private addresses are admitted.
	Domains []string
	// HostPorts are TCP ports on the host's loopback.
	HostPorts    []uint16
	AllHostPorts bool
	ExceptPorts  []uint16 // These ports are left out of AllHostPorts.
	Ranges       []Range
	// Published, if set, is asked about each port of the host's loopback that no other rule admits. It admits those of containers.
	Published func(port uint16) bool `json:"-"`
	// Endpoints are admitted unless the mode is None: with any protocol, and also on a private address or the host's loopback.
	Endpoints []Service
	// Proxies are admitted likewise. Under an allowlist they take only HTTP requests for Domains and Endpoints.
	Proxies []Service
	// Opened services are served by sandbox.Work.Opening: HTTPS at a name, which may begin with "*.", or plain HTTP at localhost. That admits nothing by itself.
	Opened []Service
	// Gated services are reached only once sandbox.Work.Connecting has agreed. A gate admits nothing by itself.
	Gated []Gate
}

// Gate stands before a service. If that is at one of the host's own addresses, it stands before the port at all of them.
type Gate struct {
	Service
	// Socket, if set, is the last part of the path of the service's unix sockets.
	Socket string
	// Terms tells apart the gates of one service. A connection must have passed each.
	Terms string
}

// Range is addresses to admit, on one port or, with 0, on all.
type Range struct {
	Prefix netip.Prefix
	Port   uint16
}

// Service is a port at a name or an address.
type Service struct {
	Host string
	Port uint16
}

// Traffic is something that has happened on a connection to a gated service.
type Traffic int

// The kinds of traffic.
const (
	Sent     Traffic = iota // Bytes are about to reach the service.
	Received                // Bytes have come from it.
	Closed
)

// Limits bounds one command. Zero is no limit.
type Limits struct {
	Memory, Disk int64 // Both are in bytes.
	Processes    int
}

// DenialKind names a rule.
type DenialKind string

// The rules that a command can run into, and what the denial's target is.
const (
	DeniedPort      DenialKind = "port"      // The target is a port on the host's loopback.
	DeniedSocket    DenialKind = "socket"    // The target is the socket's path.
	DeniedAbstract  DenialKind = "abstract"  // The target is the socket's abstract name.
	DeniedAddress   DenialKind = "address"   // The target is ADDRESS:PORT.
	DeniedDomain    DenialKind = "domain"    // The target is the domain name.
	DeniedProtocol  DenialKind = "protocol"  // The target is the port of a connection that was not HTTPS.
	DeniedOpened    DenialKind = "opened"    // The target is the HOST:PORT of an opened service, whose requests could not have been seen.
	DeniedNetwork   DenialKind = "network"   // The command tried to use the network in None mode.
	DeniedMemory    DenialKind = "memory"    // The target is the limit.
	DeniedProcesses DenialKind = "processes" // The target is the limit.
)

// Denial is something that a command tried and was refused.
type Denial struct {
	Kind   DenialKind
	Target string
}
