package hint

import "clawrun/internal/base/safefs"

// npmPrefix explains a global install where npm's prefix is the system's, as it is in Debian's package.
func (f Failure) npmPrefix() string {
	found := f.match(`(?m)^npm (?:error|ERR!) path (/.*?)/lib/node_modules(?:/|$)`)
	if found == nil || f.match(`(?m)^npm (?:error|ERR!) code (?:EROFS|EACCES|ENOENT)`) == nil || safefs.WithinAny(found[1], append([]string{f.Home}, f.Roots...)) {
		return ""
	}
	return "blocked npm from writing to its prefix " + found[1] + ", which is the system's; add `--prefix ~/.local` to the command, which puts programs in ~/.local/bin"
}
