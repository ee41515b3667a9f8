package view

import (
	"cmp"
	"os"
	"path"
	"slices"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/sshconfig"
)

// appendToSettings shows each settings file with the lines that were asked for at its end.
func (p *planner) appendToSettings() {
	for name, lines := range p.files.Appended {
		target := p.resolve(name)
		if !p.showsHosts(target.Path) {
			continue
		}
		shown, replaced := p.Files[target.Path]
		if content, present := p.read(target.Path); !replaced && present {
			shown = file{string(content), p.stat(target.Path).Mode & 0o777}
		} else if !replaced && target.Missing == "" {
			continue
		}
		p.Files[target.Path] = file{shown.Content + "\n" + lines, cmp.Or(shown.Mode, 0o600)}
	}
}

// showsHosts reports whether a path is one where the view has the host's file, read-only.
func (p *planner) showsHosts(absolute string) bool {
	return p.hiddenBy(absolute) == "" && !safefs.WithinAny(absolute, slices.Concat(p.files.Roots, p.writable)) &&
		(!p.inUnseenPlace(absolute) || safefs.WithinAny(absolute, p.needed) && !p.inPrivate(absolute))
}

// adoptSSHSettings shows the files that ssh includes as the user's own. ssh refuses one whose owner
// is neither root nor the user, and in an ordinary user's namespace root's files are nobody's.
func (p *planner) adoptSSHSettings(home string) {
	seen := map[string]bool{}
	var follow func(name string, base sshconfig.Base, included bool)
	follow = func(name string, base sshconfig.Base, included bool) {
		place, target := path.Join(p.resolve(path.Dir(name)).Path, path.Base(name)), p.resolve(name).Path
		if seen[place] || !p.showsHosts(place) || !p.showsHosts(target) {
			return
		}
		seen[place] = true
		content, present := p.read(target)
		_, replaced := p.Files[target]
		if stat := p.stat(target); present && included && !replaced && int(stat.Uid) != os.Geteuid() && stat.Mode&0o004 != 0 {
			p.Files[place] = file{string(content), stat.Mode & 0o777}
		}
		for _, pattern := range base.Includes(string(content)) {
			for _, next := range p.expand(pattern) {
				follow(next, base, true)
			}
		}
	}
	follow(sshconfig.System, sshconfig.Base{Dir: path.Dir(sshconfig.System)}, false)
	if home != "" {
		follow(home+"/.ssh/config", sshconfig.Base{Dir: home + "/.ssh", Home: home}, true)
	}
}
