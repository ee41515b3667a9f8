package profiles

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"clawrun/internal/base/safefs"
)

// Default names the profile that serves when none is asked for, and that a
// profile extends unless it names another.
const Default = "default"

//go:embed builtin/*.toml
var builtinFiles embed.FS

var builtins = sync.OnceValue(func() map[string]*file {
	parsed := map[string]*file{}
	for _, name := range []string{Default, "strict", "ci"} {
		text, err := builtinFiles.ReadFile("builtin/" + name + ".toml")
		if err == nil {
			parsed[name], err = parse(name, text)
		}
		if err != nil {
			panic(err)
		}
	}
	return parsed
})

// Library is a directory of the user's own profiles, which come before the built-in ones.
type Library string

// IsFile reports whether a profile is given by its path rather than by name.
func IsFile(reference string) bool {
	return strings.Contains(reference, "/") || strings.HasSuffix(reference, ".toml")
}

// Names lists the built-in profiles and the user's.
func (l Library) Names() []string {
	var names []string
	for name := range builtins() {
		names = append(names, name)
	}
	own, _ := os.ReadDir(string(l))
	for _, entry := range own {
		if name, isProfile := strings.CutSuffix(entry.Name(), ".toml"); isProfile {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Load reads a profile, given by name or by path, with all that it extends.
func (l Library) Load(reference string) (Profile, error) {
	profile, err := l.load(reference, nil, func(*file, Profile) {})
	profile.Name = reference
	return profile, err
}

// load reads the profile that the last of children extends. It calls visit with the profile as each file leaves it.
func (l Library) load(reference string, children []*file, visit func(*file, Profile)) (Profile, error) {
	f, err := l.find(reference, children)
	if err != nil {
		return Profile{}, err
	}
	if err := f.readSchemas(false); err != nil {
		return Profile{}, err
	}
	var parent Profile
	if f != builtins()[Default] {
		extended := cmp.Or(f.Extends, Default)
		if home, inHome := strings.CutPrefix(extended, "~/"); inHome {
			extended = filepath.Join(os.Getenv("HOME"), home)
		} else if IsFile(extended) && !filepath.IsAbs(extended) {
			extended = filepath.Join(filepath.Dir(f.source), extended)
		}
		if parent, err = l.load(extended, append(children, f), visit); err != nil {
			return Profile{}, err
		}
	}
	merged := f.over(parent)
	if err := f.supervise(&merged); err != nil {
		return Profile{}, err
	}
	visit(f, merged)
	return merged, nil
}

func (l Library) find(reference string, children []*file) (*file, error) {
	path := filepath.Join(string(l), reference+".toml")
	if IsFile(reference) {
		path = filepath.Clean(reference)
	}
	// The user's own default.toml extends the built-in one, and so on.
	circular := slices.ContainsFunc(children, func(child *file) bool { return child.source == path })
	if !circular {
		f, err := readFile(path, 0)
		if errors.Is(err, fs.ErrPermission) {
			err = fmt.Errorf("%w; make the profile readable", err)
		}
		if !safefs.IsMissing(err) {
			return f, err
		}
	}
	if f := builtins()[reference]; f != nil {
		return f, nil
	}
	problem := fmt.Sprintf("there is no profile %q; use one of %s, or the path of a TOML file", reference, strings.Join(l.Names(), ", "))
	if circular {
		problem = fmt.Sprintf("extending %q goes round in a circle; let one of these profiles extend default", reference)
	}
	if len(children) > 0 {
		return nil, children[len(children)-1].problem("extends", "", "%s", problem)
	}
	return nil, errors.New(problem)
}

// over adds the file's lists to the parent's, and replaces the other settings that it has.
func (f *file) over(parent Profile) Profile {
	merged := parent
	merged.Extends, merged.Description = f.Extends, f.Description
	if builtins()[f.source] != f {
		merged.Files = append(slices.Clip(parent.Files), f.source)
	}
	merged.hide(f.Filesystem.Hidden)
	own := f.lists()
	for key, list := range merged.lists() {
		if key != "filesystem.hidden" {
			*list = add(*list, *own[key])
		}
		if strings.HasPrefix(key, "policy.") {
			*list = withoutRemoved(*list)
		}
	}
	merged.Network.HostPorts = add(parent.Network.HostPorts, f.Network.HostPorts)
	merged.addRules(f.Network.Rules)
	merged.Network.Mode = cmp.Or(f.Network.Mode, parent.Network.Mode)
	merged.Filesystem.Outside = cmp.Or(f.Filesystem.Outside, parent.Filesystem.Outside)
	merged.Limits = Limits{cmp.Or(f.Limits.Memory, parent.Limits.Memory), cmp.Or(f.Limits.Processes, parent.Limits.Processes), cmp.Or(f.Limits.Disk, parent.Limits.Disk)}
	merged.Budget, merged.Policy.ReviewerTimeout = f.budgetOver(parent.Budget), cmp.Or(f.Policy.ReviewerTimeout, parent.Policy.ReviewerTimeout)
	merged.Agents = joined(parent.Agents, f.Agents, func(base, own Agent) Agent { return own.Over(base) })
	replace(f, merged.switches(), f.switches())
	replace(f, merged.texts(), f.texts())
	replace(f, merged.numbers(), f.numbers())
	return merged
}

func replace[T any](f *file, inherited, own map[string]*T) {
	for key, value := range inherited {
		if f.sets(key) {
			*value = *own[key]
		}
	}
}

// add never writes to list, which a built-in profile may share.
func add[T comparable](list, more []T) []T {
	if len(list) == 0 {
		return slices.Clip(more)
	}
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(slices.Clip(list), item)
		}
	}
	return list
}

func (p *Profile) switches() map[string]*bool {
	return map[string]*bool{
		"filesystem.real_caches": &p.Filesystem.RealCaches, "network.all_host_ports": &p.Network.AllHostPorts, "policy.unattended": &p.Policy.Unattended,
		"live.allowed": &p.Live.Allowed, "browser.cdp": &p.Browser.CDP,
	}
}

// hide hides more paths, and takes back what was readable or writable there.
func (p *Profile) hide(paths []string) {
	p.Filesystem.Hidden = add(p.Filesystem.Hidden, paths)
	for _, given := range []*[]string{&p.Filesystem.Readable, &p.Filesystem.Writable} {
		*given = slices.DeleteFunc(slices.Clone(*given), func(path string) bool { return safefs.WithinAny(path, paths) })
	}
}
