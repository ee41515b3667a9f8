package protected

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/gitconfig"
)

// The programKeys make git run a program. All keys here are written as section.name, without any subsection.
var (
	programKeys = []string{
		"core.hookspath", "core.sshcommand", "core.editor", "core.pager", "core.askpass", "core.gitproxy", "core.fsmonitor",
		"include.path", "includeif.path", "init.templatedir", "sequence.editor", "interactive.difffilter",
		"diff.external", "diff.textconv", "filter.clean", "filter.smudge", "filter.process", "merge.driver",
		"difftool.path", "mergetool.path", "browser.path", "man.path", "man.viewer", "web.browser", "help.browser",
		"instaweb.httpd", "instaweb.browser", "instaweb.modulepath", "imap.tunnel", "sendemail.smtpserver",
		"remote.uploadpack", "remote.receivepack", "remote.vcs", "protocol.allow",
		"sendemail.smtpserveroption", "gitcvs.dbdriver", "hook.event",
		"lfs.path", "lfs.args", "lfs.clean", "lfs.smudge", "lfs.standalonetransferagent", "lfs.storage",
	}
	// These keys make git write to a place, send the user's credentials there, or trust it. No value is
	// safe, since a path in the workspace can later become a symlink.
	reachingKeys = []string{
		"gc.repackfilterto", "http.cookiefile", "format.outputdirectory", "fsmonitor.socketdir", "gitcvs.logfile", "gitcvs.dbname", "help.htmlpath",
		"trace2.normaltarget", "trace2.perftarget", "trace2.eventtarget", "maintenance.repo", "safe.directory", "safe.barerepository",
		"http.proxy", "remote.proxy", "http.curloptresolve", "http.sslcainfo", "http.sslcapath", "http.proxysslcainfo", "imap.host",
	}
	// These keys make git read a file, which it may put in a commit or a message. Most others end in one of placeEndings.
	readingKeys = []string{
		"commit.template", "fsck.skiplist", "fetch.skiplist", "receive.skiplist", "http.sslcert", "http.sslkey", "http.proxysslcert", "http.proxysslkey",
		"sendemail.smtpsslclientcert", "sendemail.smtpsslclientkey",
	}
	placeEndings = []string{"file", "path", "dir", "directory"}
	// For these keys, git sources the script that the value names from a directory of its own.
	toolKeys = []string{"diff.tool", "diff.guitool", "merge.tool", "merge.guitool"}

	oftenSwitchedOff = []string{"core.pager", "core.editor", "sequence.editor", "merge.driver"}
	// Most keys of git and its add-ons that name a program have one of these endings.
	programEndings = []string{"cmd", "command", "program", "hook", "helper"}

	// An alias may be a line of shell, set any key, or use one of git's options that run a program.
	aliasRuns = regexp.MustCompile(`^[\s"']*[!-]|\s-[a-zA-Z]*[xO]|--(exec|extcmd|upload-pack|receive-pack|open-files|output|template|config|[a-z]+-cmd|[a-z]+-filter)|\b(foreach|bisect|config|hook|for-each-repo|filter-branch|merge-index|clone)\b|["'\\]-|-["'\\]`)
)

// reachesOutside reports whether a setting of the git directory dir can make git
// run a program, or work in a place outside the roots.
func reachesOutside(setting gitconfig.Setting, dir string, roots []string) bool {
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
	case key == "extensions.refstorage":
		return strings.Contains(value, ":")
	case key == "submodule.gitdir":
		// A submodule's hooks and config are guarded only below .git/modules. Git resolves the path from the worktree's top.
		return value != path.Clean(value) || !safefs.Within(beside(worktreeOf(dir), value), dir+"/modules") || !inDotGit(dir)
	case slices.Contains(toolKeys, key):
		return strings.Contains(value, "/")
	case slices.Contains(programKeys, key), slices.Contains(reachingKeys, key), endsIn(key, programEndings):
		return true
	case slices.Contains(readingKeys, key), endsIn(key, placeEndings) && !isSwitch:
		return !staysInside(worktreeOf(dir), strings.TrimPrefix(value, ":(optional)"), roots)
	}
	return false
}

func endsIn(key string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(key, ending) })
}

// worktreeOf returns the directory from which git takes the relative paths in a git directory's config.
func worktreeOf(dir string) string { return strings.TrimSuffix(dir, "/.git") }

// staysInside reports whether a path, as git expands it from dir, leads to a place in the roots.
func staysInside(dir, name string, roots []string) bool {
	if strings.HasPrefix(name, "~") || strings.HasPrefix(name, "%(") {
		return false
	} else if !path.IsAbs(name) {
		name = dir + "/" + name
	}
	return safefs.WithinAny(path.Clean(name), roots) && safefs.WithinAny(safefs.Resolve(name, safefs.FileType).Path, roots)
}

// beside resolves a name that a file in dir mentions to an absolute path.
func beside(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}

// newPrograms returns the settings that reach outside, and were not there before.
func newPrograms(before, after []byte, dir string, roots []string) ([]gitconfig.Setting, error) {
	known, _ := gitconfig.Parse(before)
	settings, err := gitconfig.Parse(after)
	return slices.DeleteFunc(settings, func(setting gitconfig.Setting) bool {
		return slices.Contains(known, setting) || !reachesOutside(setting, dir, roots)
	}), err
}

// newProgram returns the key of the first setting that newPrograms finds, or "".
func newProgram(before, after []byte, dir string, roots []string) string {
	switch settings, err := newPrograms(before, after, dir, roots); {
	case len(settings) > 0:
		return settings[0].Key()
	case err != nil:
		return "lines that cannot be checked"
	}
	return ""
}
