package profiles

import (
	"cmp"
	"slices"

	"clawrun/internal/base/overlap"
	"clawrun/internal/base/safefs"
)

// Bound returns the stricter of a profile and the ceiling, key by key.
func (c *Ceiling) Bound(p Profile) Profile {
	f := c.file
	// A profile that admits every domain, or passes every command, is left with all that the ceiling lists.
	if p.Network.Mode == Open && f.sets("network.allow") {
		p.Network.Allow = f.Network.Allow
	}
	if !p.Policy.Enforces() && f.Policy.Enforces() {
		p.Policy.Allow = f.Policy.Allow
	}
	f.boundLists(&p)
	f.boundPorts(&p.Network)
	f.boundAmounts(&p)
	f.boundChoices(&p)
	p.addRules(f.Network.Rules)
	return p
}

func (f *file) boundLists(p *Profile) {
	own := f.lists()
	for key, list := range p.lists() {
		if !f.sets(key) {
			continue
		}
		switch key {
		case "filesystem.hidden":
		case "filesystem.redacted", "filesystem.settings", "filesystem.installs", "filesystem.env_files", "environment.remove", "policy.protected", "policy.phrases":
			*list = add(*list, *own[key])
		case "filesystem.writable", "filesystem.readable", "filesystem.caches", "filesystem.prefixes":
			*list = overlap.Of(*list, *own[key], func(wide, narrow string) bool { return safefs.Within(narrow, wide) })
		case "environment.pass":
			*list = overlap.Of(*list, *own[key], overlap.Name)
		case "network.allow":
			*list = overlap.Of(*list, *own[key], overlap.Domain)
		case "network.addresses":
			*list = overlap.Of(*list, *own[key], coversAddress)
		default:
			*list = overlap.Of(*list, *own[key], overlap.Same)
		}
	}
	p.hide(f.Filesystem.Hidden)
}

func coversAddress(wide, narrow string) bool {
	outer, outerPort, _ := Address(wide)
	inner, innerPort, _ := Address(narrow)
	return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr()) && (outerPort == 0 || outerPort == innerPort)
}

func (f *file) boundPorts(n *Network) {
	if !f.sets("network.all_host_ports") || f.Network.AllHostPorts {
		return
	}
	if n.AllHostPorts {
		n.HostPorts = f.Network.HostPorts
	}
	n.HostPorts = overlap.Of(n.HostPorts, f.Network.HostPorts, overlap.Same)
}

func (f *file) boundAmounts(p *Profile) {
	atMost(&p.Limits.Memory.Bytes, f.Limits.Memory.Bytes)
	atMost(&p.Limits.Processes, f.Limits.Processes)
	atMost(&p.Limits.Disk.Bytes, f.Limits.Disk.Bytes)
	atMost(&p.Browser.Level, f.Browser.Level)
	atMost(&p.Policy.ManyFiles, f.Policy.ManyFiles)
	atMost(&p.Policy.ReviewerTimeout.Length, f.Policy.ReviewerTimeout.Length)
	atMost(&p.Budget.Calls, f.Budget.Calls)
	atMost(&p.Budget.Repeats, f.Budget.Repeats)
	atMost(&p.Budget.Duration.Length, f.Budget.Duration.Length)
	p.Budget.Enabled = p.Budget.Enabled || f.Budget.Enabled
}

// atMost takes zero for no limit.
func atMost[T int | ~int64](limit *T, most T) {
	if most != 0 && (*limit == 0 || *limit > most) {
		*limit = most
	}
}

func (f *file) boundChoices(p *Profile) {
	p.Network.Mode = stricter(modes, p.Network.Mode, f.Network.Mode)
	p.Filesystem.Outside = stricter([]Outside{Hold, ReadOnly}, p.Filesystem.Outside, f.Filesystem.Outside)
	p.Browser.Port = cmp.Or(f.Browser.Port, p.Browser.Port)
	for key, on := range p.switches() {
		*on = *on && (!f.sets(key) || *f.switches()[key])
	}
	own := f.texts()
	for key, text := range p.texts() {
		switch {
		case !f.sets(key):
		case policyChoices[key] != nil:
			*text = stricter(policyChoices[key], *text, *own[key])
		case p.Approval.thresholds()[key] != nil:
			*text = stricter(thresholds, *text, *own[key])
		default:
			*text = *own[key]
		}
	}
}

// stricter takes the order from the loosest to the strictest.
func stricter[T comparable](order []T, a, b T) T {
	if slices.Index(order, b) > slices.Index(order, a) {
		return b
	}
	return a
}
