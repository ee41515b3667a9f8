package profiles

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Ceiling is an administrator's file, which bounds every profile.
type Ceiling struct{ file *file }

// ParseCeiling reads a ceiling. The file may also have the tables of the struct more, which is filled in.
func ParseCeiling[Tables any](source string, text []byte, more *Tables) (*Ceiling, error) {
	known := keysOf(reflect.TypeFor[Tables](), "")
	maps.Copy(known, knownKeys())
	f, err := parseWith(known, source, text)
	if err != nil {
		return nil, err
	}
	if err := toml.Unmarshal(f.text, more); err != nil {
		return nil, f.explain(err)
	}
	c := &Ceiling{f}
	return c, c.check()
}

// Settings returns what the file itself says or implies.
func (c *Ceiling) Settings() Profile { return c.file.Profile }

// Line returns the line of a key, such as "network.allow", or 0 if the file does not set it.
func (c *Ceiling) Line(key string) int { return c.file.lines[key] }

// check refuses what a ceiling cannot say, and spells out what it implies.
func (c *Ceiling) check() error {
	f := c.file
	switch {
	case f.sets("agents"):
		return f.problem("agents", "", "a ceiling can only tighten, so it cannot describe an agent; move that table to a profile")
	case f.sets("supervisor"):
		return f.problem("supervisor", "", "a ceiling can only tighten, so it cannot set the supervisor; move that table to a profile")
	case f.Extends != "" && f.Extends != Default && f.Extends != "strict":
		return f.problem("extends", "", `a ceiling can extend only "default" or "strict"; write the other keys out`)
	case f.Network.Mode == Open && f.sets("network.allow"):
		return f.problem("network.allow", "", `network.allow bounds nothing in the mode "open"; set network.mode = "allowlist"`)
	case strings.HasPrefix(f.Approval.Signers, "~"):
		return f.problem("approval.signers", "", "approval.signers lies in home, where each user could change it; name a file of root's")
	}
	for _, key := range slices.Sorted(maps.Keys(f.lists())) {
		for _, item := range *f.lists()[key] {
			if strings.HasPrefix(key, "policy.") && item[0] == '!' {
				return f.problem(key, item, "%s: %q takes an item away, which a ceiling cannot do; remove it", key, item)
			}
		}
	}
	imply(f, "network.allow", "network.mode", &f.Network.Mode, Allowlist)
	imply(f, "network.host_ports", "network.all_host_ports", &f.Network.AllHostPorts, false)
	if strict := builtins()["strict"]; f.Extends == "strict" {
		imply(f, "extends", "network.mode", &f.Network.Mode, strict.Network.Mode)
		imply(f, "extends", "filesystem.outside", &f.Filesystem.Outside, strict.Filesystem.Outside)
		imply(f, "extends", "live.allowed", &f.Live.Allowed, strict.Live.Allowed)
		imply(f, "extends", "browser.level", &f.Browser.Level, strict.Browser.Level)
	}
	if f.Network.Mode == Allowlist || f.Network.Mode == None {
		imply(f, "network.mode", "network.allow", &f.Network.Allow, nil)
		imply(f, "network.mode", "network.addresses", &f.Network.Addresses, nil)
	}
	if f.Policy.Enforces() {
		f.implyEnforcement()
	}
	f.Budget = f.budgetOver(Budget{})
	for _, key := range []string{"budget.calls", "budget.duration", "budget.repeats"} {
		if f.Budget.Enabled && !f.sets(key) {
			f.lines[key] = f.lines["budget"]
		}
	}
	err := f.readSchemas(false)
	for i := range f.Network.Rules {
		f.Network.Rules[i].Narrows, f.Network.Rules[i].Ceiling = true, true
	}
	return err
}

// implyEnforcement bounds the keys with which a profile could leave policy nothing to hold.
func (f *file) implyEnforcement() {
	usual, cause := builtins()[Default].Policy, "policy.mode"
	if f.Policy.Mode != "enforce" {
		cause = "policy.environment"
	}
	imply(f, cause, "policy.allow", &f.Policy.Allow, nil)
	imply(f, cause, "policy.reviewer_url", &f.Policy.ReviewerURL, "")
	imply(f, cause, "policy.reviewer_model", &f.Policy.ReviewerModel, "")
	imply(f, cause, "policy.many_files", &f.Policy.ManyFiles, usual.ManyFiles)
	imply(f, cause, "policy.rebuildable", &f.Policy.Rebuildable, usual.Rebuildable)
	imply(f, cause, "policy.protected", &f.Policy.Protected, nil)
	imply(f, cause, "policy.phrases", &f.Policy.Phrases, nil)
	f.Policy.Protected, f.Policy.Phrases = add(usual.Protected, f.Policy.Protected), add(usual.Phrases, f.Policy.Phrases)
}

// imply sets a key that the file leaves out, as if on the line of its cause.
func imply[T any](f *file, cause, key string, setting *T, value T) {
	if f.sets(cause) && !f.sets(key) {
		*setting, f.lines[key] = value, f.lines[cause]
	}
}
