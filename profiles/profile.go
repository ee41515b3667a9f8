package profiles

import (
	"strconv"

	"github.com/docker/go-units"
)

// Profile is a file's settings, on top of those of the profiles that it extends.
type Profile struct {
	Name string `toml:"-" json:"name"`
	// Files lists the files that it was read from, with its rules' schemas and its contract; a built-in one has none.
	Files []string `toml:"-" json:"files,omitempty"`

	Extends     string      `toml:"extends,omitempty" json:"extends,omitempty"`
	Description string      `toml:"description,omitempty" json:"description,omitempty"`
	Filesystem  Filesystem  `toml:"filesystem,omitempty" json:"filesystem"`
	Environment Environment `toml:"environment,omitempty" json:"environment"`
	Network     Network     `toml:"network,omitempty" json:"network"`
	Live        Live        `toml:"live" json:"live"`
	Limits      Limits      `toml:"limits,omitempty" json:"limits"`
	Browser     Browser     `toml:"browser,omitempty" json:"browser"`
	Policy      Policy      `toml:"policy,omitempty" json:"policy"`
	Approval    Approval    `toml:"approval,omitempty" json:"approval,omitzero"`
	Budget      Budget      `toml:"budget,omitempty" json:"budget"`
	Supervisor  Supervisor  `toml:"supervisor,omitempty" json:"supervisor,omitzero"`
	// Agents describes programs for `clawrun agent`, by name. It adds to what clawrun knows of them.
	Agents map[string]Agent `toml:"agents,omitempty" json:"agents,omitempty"`
}

// Filesystem holds paths as they are written; Places expands them.
type Filesystem struct {
	Writable   []string `toml:"writable,omitempty" json:"writable,omitempty"`
	Readable   []string `toml:"readable,omitempty" json:"readable,omitempty"`
	Sockets    []string `toml:"sockets,omitempty" json:"sockets,omitempty"`
	Hidden     []string `toml:"hidden,omitempty" json:"hidden,omitempty"`
	Redacted   []string `toml:"redacted,omitempty" json:"redacted,omitempty"`
	Caches     []string `toml:"caches,omitempty" json:"caches,omitempty"`
	Prefixes   []string `toml:"prefixes,omitempty" json:"prefixes,omitempty"`
	Disposable []string `toml:"disposable,omitempty" json:"disposable,omitempty"`
	RealCaches bool     `toml:"real_caches,omitempty" json:"real_caches"`
	// Outside says what becomes of a staged command's writes to the rest of home.
	Outside Outside `toml:"outside,omitempty" json:"outside"`
	// Settings are the dot-paths to which a change is held although the command does not name them.
	Settings []string `toml:"settings,omitempty" json:"settings,omitempty"`
	// Installs match the programs and packages in caches and prefixes, a change to which is held for the user.
	Installs []string `toml:"installs,omitempty" json:"installs,omitempty"`
	// EnvFiles match the workspace's files that commands see with placeholders for their secrets.
	EnvFiles []string `toml:"env_files,omitempty" json:"env_files,omitempty"`
}

// Outside is a way to treat writes to home.
type Outside string

// The ways, from the wider to the narrower.
const (
	Hold     Outside = "hold"
	ReadOnly Outside = "read-only"
)

// Environment holds patterns for the names of variables.
type Environment struct {
	Pass   []string `toml:"pass,omitempty" json:"pass,omitempty"`
	Remove []string `toml:"remove,omitempty" json:"remove,omitempty"`
}

// Mode says how much of the network commands reach.
type Mode string

// The modes, from the widest to the narrowest.
const (
	Open      Mode = "open"
	Allowlist Mode = "allowlist"
	None      Mode = "none"
)

var modes = []Mode{Open, Allowlist, None}

// Network says what commands may connect to.
type Network struct {
	Mode         Mode     `toml:"mode,omitempty" json:"mode"`
	Allow        []string `toml:"allow,omitempty" json:"allow,omitempty"`
	HostPorts    []int    `toml:"host_ports,omitempty" json:"host_ports,omitempty"`
	AllHostPorts bool     `toml:"all_host_ports,omitempty" json:"all_host_ports"`
	Addresses    []string `toml:"addresses,omitempty" json:"addresses,omitempty"`
	Rules        []Rule   `toml:"rules,omitempty" json:"rules,omitempty"`
}

// Live says which commands work on the real workspace instead of an overlay.
type Live struct {
	Allowed  bool     `toml:"allowed" json:"allowed"`
	Commands []string `toml:"commands,omitempty" json:"commands,omitempty"`
}

// Limits bounds each command. Zero is no limit.
type Limits struct {
	Memory    Size `toml:"memory,omitempty" json:"memory,omitzero"`
	Processes int  `toml:"processes,omitempty" json:"processes,omitempty"`
	Disk      Size `toml:"disk,omitempty" json:"disk,omitzero"`
}

// Browser says which browser is managed, and what commands may do with it.
type Browser struct {
	// Level is the highest level of tools that needs no confirmation.
	Level     int      `toml:"level,omitempty" json:"level"`
	CDP       bool     `toml:"cdp,omitempty" json:"cdp"`
	Hosts     []string `toml:"hosts,omitempty" json:"hosts,omitempty"`
	Program   string   `toml:"program,omitempty" json:"program,omitempty"`
	Port      int      `toml:"port,omitempty" json:"port"`
	Search    string   `toml:"search,omitempty" json:"search,omitempty"`
	SearchURL string   `toml:"search_url,omitempty" json:"search_url,omitempty"`
}

// Size is a number of bytes, written like 512MiB or 2G.
type Size struct{ Bytes int64 }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) (err error) {
	if s.Bytes, err = units.RAMInBytes(string(text)); err != nil || s.Bytes < 1<<20 {
		return amountError{string(text), `a size of at least 1MiB; write it like "512MiB" or "2GiB"`}
	}
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (s Size) MarshalText() ([]byte, error) {
	short := units.BytesSize(float64(s.Bytes))
	if exact, _ := units.RAMInBytes(short); exact != s.Bytes {
		short = strconv.FormatInt(s.Bytes, 10)
	}
	return []byte(short), nil
}

// lists returns the settings that add up along extends, by their keys.
func (p *Profile) lists() map[string]*[]string {
	f := &p.Filesystem
	return map[string]*[]string{
		"filesystem.writable": &f.Writable, "filesystem.readable": &f.Readable, "filesystem.sockets": &f.Sockets,
		"filesystem.hidden": &f.Hidden, "filesystem.redacted": &f.Redacted, "filesystem.caches": &f.Caches, "filesystem.prefixes": &f.Prefixes,
		"filesystem.disposable": &f.Disposable, "filesystem.settings": &f.Settings, "filesystem.installs": &f.Installs, "live.commands": &p.Live.Commands,
		"filesystem.env_files": &f.EnvFiles, "environment.pass": &p.Environment.Pass, "environment.remove": &p.Environment.Remove,
		"network.allow": &p.Network.Allow, "network.addresses": &p.Network.Addresses, "browser.hosts": &p.Browser.Hosts,
		"policy.protected": &p.Policy.Protected, "policy.rebuildable": &p.Policy.Rebuildable, "policy.phrases": &p.Policy.Phrases, "policy.allow": &p.Policy.Allow,
	}
}

// texts and numbers return the settings that replace those of the profile that is extended.
func (p *Profile) texts() map[string]*string {
	return map[string]*string{
		"browser.program": &p.Browser.Program, "browser.search": &p.Browser.Search, "browser.search_url": &p.Browser.SearchURL,
		"policy.mode": &p.Policy.Mode, "policy.environment": &p.Policy.Environment, "policy.notify": &p.Policy.Notify,
		"policy.reviewer_url": &p.Policy.ReviewerURL, "policy.reviewer_model": &p.Policy.ReviewerModel,
		"approval.password_from": &p.Approval.PasswordFrom, "approval.signature_from": &p.Approval.SignatureFrom, "approval.signers": &p.Approval.Signers,
	}
}

func (p *Profile) numbers() map[string]*int {
	return map[string]*int{"browser.level": &p.Browser.Level, "browser.port": &p.Browser.Port, "policy.many_files": &p.Policy.ManyFiles}
}
