package profiles

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// WorkspaceFile is the name of a workspace's own settings, which can only tighten.
const WorkspaceFile = ".clawrun.toml"

// Tighten returns the profile as the workspace's file at path narrows it. A file
// that asks for anything more is refused whole. A missing one changes nothing.
func (p Profile) Tighten(path string) (Profile, error) {
	f, err := readFile(path, syscall.O_NOFOLLOW)
	switch {
	case errors.Is(err, syscall.ENOENT):
		return p, nil
	case errors.Is(err, syscall.ELOOP):
		return p, fmt.Errorf("%s is a symlink, whose target a command could change unnoticed; make it a regular file", path)
	case err != nil:
		return p, err
	case f.sets("agents"):
		return p, f.problem("agents", "", "a workspace's file can only tighten, so it cannot describe an agent; move that table to a profile of your own")
	case f.Extends == "strict":
		p.Live.Allowed, p.Filesystem.Outside, p.Browser.Level = false, ReadOnly, builtins()["strict"].Browser.Level
		if !f.sets("network.mode") && p.Network.Mode == Open {
			f.Network.Mode, f.lines["network.mode"] = builtins()["strict"].Network.Mode, f.lines["extends"]
		}
	case f.Extends != "" && f.Extends != Default:
		return p, f.problem("extends", "", `a workspace's file can extend only "default" or "strict"; choose another profile with --profile`)
	}
	for _, step := range []func(*Profile) error{f.tightenLists, f.tightenNetwork, f.tightenLimits, f.tightenSwitches, f.tightenPolicy, f.tightenApproval, f.keepSupervisor, f.keepChoices} {
		if err := step(&p); err != nil {
			return p, err
		}
	}
	if err := f.readSchemas(true); err != nil {
		return p, err
	}
	p.Files = append(slices.Clip(p.Files), path)
	p.addRules(f.Network.Rules)
	return p, nil
}

func (f *file) loosens(p *Profile, key, value string) error {
	return f.problem(key, value, "%s %s goes beyond the profile %s, and a workspace's file can only tighten; "+
		"remove it there, and use `clawrun allow` or a profile of your own", key, strconv.Quote(value), p.Name)
}

// tightenLists adds to the lists that take away, and replaces those that give with a part of them.
func (f *file) tightenLists(p *Profile) error {
	own, lists := f.lists(), p.lists()
	for _, key := range slices.Sorted(maps.Keys(own)) {
		if !f.sets(key) || key == "filesystem.hidden" {
			continue
		}
		if key == "environment.remove" || key == "filesystem.settings" || key == "filesystem.env_files" || key == "policy.protected" || key == "policy.phrases" {
			if at := slices.IndexFunc(*own[key], func(item string) bool { return item[0] == '!' }); at >= 0 {
				return f.loosens(p, key, (*own[key])[at])
			}
			*lists[key] = add(*lists[key], *own[key])
			continue
		}
		for _, item := range *own[key] {
			if !slices.Contains(*lists[key], item) && (key != "network.allow" || !f.narrowsTo(p, item)) {
				return f.loosens(p, key, item)
			}
		}
		if key == "filesystem.redacted" {
			continue // Dropping a path from this list would show the file unredacted.
		}
		*lists[key] = *own[key]
	}
	p.hide(f.Filesystem.Hidden)
	return nil
}

// narrowsTo reports whether listing a domain admits nothing new. In open mode it
// would admit the domain's private addresses, unless the file leaves that mode.
func (f *file) narrowsTo(p *Profile, domain string) bool {
	return p.Network.Mode == Open && f.Network.Mode != "" && f.Network.Mode != Open ||
		slices.ContainsFunc(p.Network.Allow, func(pattern string) bool {
			return strings.HasPrefix(pattern, "*.") && strings.HasSuffix(domain, pattern[1:])
		})
}

func (f *file) tightenNetwork(p *Profile) error {
	if f.sets("network.mode") {
		if slices.Index(modes, f.Network.Mode) < slices.Index(modes, p.Network.Mode) {
			return f.loosens(p, "network.mode", string(f.Network.Mode))
		}
		p.Network.Mode = f.Network.Mode
	}
	if f.sets("network.host_ports") {
		for _, port := range f.Network.HostPorts {
			if !p.Network.AllHostPorts && !slices.Contains(p.Network.HostPorts, port) {
				return f.loosens(p, "network.host_ports", strconv.Itoa(port))
			}
		}
		p.Network.HostPorts, p.Network.AllHostPorts = f.Network.HostPorts, false
	}
	return nil
}

func (f *file) tightenLimits(p *Profile) error {
	return errors.Join(
		lower(f, p, "limits.memory", &p.Limits.Memory.Bytes, f.Limits.Memory.Bytes),
		lower(f, p, "limits.processes", &p.Limits.Processes, f.Limits.Processes),
		lower(f, p, "limits.disk", &p.Limits.Disk.Bytes, f.Limits.Disk.Bytes),
		lower(f, p, "browser.level", &p.Browser.Level, f.Browser.Level),
	)
}

func lower[T int | ~int64](f *file, p *Profile, key string, limit *T, wanted T) error {
	if *limit != 0 && wanted > *limit {
		return f.loosens(p, key, fmt.Sprint(wanted))
	}
	if wanted != 0 {
		*limit = wanted
	}
	return nil
}

func (f *file) tightenSwitches(p *Profile) error {
	if f.Filesystem.Outside == Hold && p.Filesystem.Outside != Hold {
		return f.loosens(p, "filesystem.outside", string(Hold))
	}
	p.Filesystem.Outside = cmp.Or(f.Filesystem.Outside, p.Filesystem.Outside)
	own, switches := f.switches(), p.switches()
	for _, key := range slices.Sorted(maps.Keys(own)) {
		if *own[key] && !*switches[key] {
			return f.loosens(p, key, "true")
		}
		if f.sets(key) {
			*switches[key] = *own[key]
		}
	}
	return nil
}

// keepChoices refuses to change the settings that are neither tighter nor looser.
func (f *file) keepChoices(p *Profile) error {
	own, texts := f.texts(), p.texts()
	for _, key := range slices.Sorted(maps.Keys(own)) {
		if f.sets(key) && *own[key] != *texts[key] {
			return f.loosens(p, key, *own[key])
		}
	}
	if f.sets("browser.port") && f.Browser.Port != p.Browser.Port {
		return f.loosens(p, "browser.port", strconv.Itoa(f.Browser.Port))
	}
	return nil
}
