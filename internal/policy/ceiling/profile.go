package ceiling

import (
	"slices"

	"clawrun/profiles"
)

// Over returns a profile under this machine's ceiling. It takes the results of the call that loads the profile.
func Over(profile profiles.Profile, loadErr error) (profiles.Profile, error) {
	c, err := Load()
	if err != nil {
		return profile, err
	}
	return c.Bound(profile), loadErr
}

// Bound returns the stricter of a profile and the ceiling.
func (c *Ceiling) Bound(profile profiles.Profile) profiles.Profile {
	if c == nil {
		return profile
	}
	return c.file.Bound(profile)
}

// Enforces reports whether the ceiling holds risky changes, whatever the user says.
func (c *Ceiling) Enforces() bool { return c != nil && c.own.Policy.Enforces() }

// Fixed returns the keys that hints name and that are, in a bounded profile, as loose as the ceiling allows.
func (c *Ceiling) Fixed(p profiles.Profile) (keys []string) {
	own := c.own
	for key, reached := range map[string]bool{
		"network.mode": own.Network.Mode == profiles.None, "filesystem.outside": own.Filesystem.Outside == profiles.ReadOnly,
		"live.allowed": !own.Live.Allowed, "browser.cdp": !own.Browser.CDP, "browser.level": own.Browser.Level == p.Browser.Level, "browser.hosts": true,
		"limits.memory": own.Limits.Memory == p.Limits.Memory, "limits.processes": own.Limits.Processes == p.Limits.Processes, "limits.disk": own.Limits.Disk == p.Limits.Disk,
	} {
		if reached && c.sets(key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// SetsBudget reports whether one of a bounded budget's limits is the ceiling's.
func (c *Ceiling) SetsBudget(b profiles.Budget) bool {
	return c.sets("budget.calls") && c.own.Budget.Calls == b.Calls || c.sets("budget.repeats") && c.own.Budget.Repeats == b.Repeats ||
		c.sets("budget.duration") && c.own.Budget.Duration == b.Duration
}

// Explain loads a profile, and returns it under the ceiling, with the origin of each value.
func (c *Ceiling) Explain(library profiles.Library, reference string) (profiles.Profile, []profiles.Origin, error) {
	profile, err := library.Load(reference)
	if err != nil {
		return profile, nil, err
	}
	var file *profiles.Ceiling
	if c != nil {
		file, profile = c.file, c.Bound(profile)
	}
	origins, err := library.Origins(reference, file, profile)
	return profile, origins, err
}
