package policy

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"clawrun/internal/gitconfig"
	"clawrun/internal/safefs"
)

// Each is section.name, with any subsection left out.
var (
	programKeys = []string{
		"core.hookspath", "core.sshcommand", "core.editor", "core.pager", "core.askpass", "core.gitproxy", "core.fsmonitor",
		"include.path", "includeif.path", "init.templatedir", "sequence.editor", "interactive.difffilter",
		"diff.external", "diff.textconv", "filter.clean", "filter.smudge", "filter.process", "merge.driver",
		"difftool.path", "mergetool.path", "browser.path", "man.path", "man.viewer", "web.browser", "help.browser",
		"instaweb.httpd", "instaweb.browser", "instaweb.modulepath", "imap.tunnel", "sendemail.smtpserver",
		"remote.uploadpack", "remote.receivepack", "remote.vcs", "protocol.allow",
		"lfs.path", "lfs.args", "lfs.clean", "lfs.smudge", "lfs.standalonetransferagent", "lfs.storage",
	}
	oftenSwitchedOff = []string{"core.pager", "core.editor", "sequence.editor", "merge.driver"}
	// Git and its add-ons name most such keys like this.
	programEndings = []string{"cmd", "command", "program", "hook", "helper"}

	// An alias may be a line of shell, set any key, or use one of git's options that run a program.
	aliasRuns = regexp.MustCompile(`^[\s"']*[!-]|\s-[a-zA-Z]*[xO]|--(exec|extcmd|upload-pack|receive-pack|open-files|output|template|config|[a-z]+-cmd|[a-z]+-filter)|\b(foreach|bisect|config|hook|for-each-repo|filter-branch|merge-index|clone)\b|["'\\]-|-["'\\]`)
)

// runsProgram reports whether a setting of the git directory dir can make git
// run a program, or work in a place outside the roots.
func runsProgram(setting gitconfig.Setting, dir string, roots []string) bool {
	value := setting.Value
	isSwitch := slices.Contains([]string{"true", "false", "yes", "no", "on", "off", "0", "1"}, strings.ToLower(value))
	switch key := setting.Section + "." + setting.Name; {
	case strings.Contains(value, "ext::"), strings.Contains(setting.Subsection, "ext::"):
		return true
	case value == "", value == "/dev/null", slices.Contains(oftenSwitchedOff, key) && slices.Contains([]string{"cat", "true", ":"}, value):
		return false
	case setting.Section == "alias":
		return aliasRuns.MatchString(value)
	case setting.Section == "pager", key == "core.fsmonitor":
		return !isSwitch
	case key == "submodule.update":
		return strings.HasPrefix(value, "!")
	case key == "core.worktree":
		return !safefs.WithinAny(beside(dir, value), roots)
	case key == "credential.helper" && (value == "cache" || value == "store"):
		return false
	default:
		return slices.Contains(programKeys, key) || slices.ContainsFunc(programEndings, func(ending string) bool { return strings.HasSuffix(key, ending) })
	}
}

// beside returns the path that a file in dir means by name.
func beside(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}

// newProgram returns the key of a setting that runs a program and was not there before, or "".
func newProgram(before, after []byte, dir string, roots []string) string {
	known, _ := gitconfig.Parse(before)
	settings, err := gitconfig.Parse(after)
	for _, setting := range settings {
		if !slices.Contains(known, setting) && runsProgram(setting, dir, roots) {
			return setting.Key()
		}
	}
	if err != nil {
		return "lines that cannot be checked"
	}
	return ""
}
