package protected

import (
	"os"
	"strings"
	"testing"

	"clawrun/internal/format/gitconfig"
)

func settingOf(line string) gitconfig.Setting {
	key, value, _ := strings.Cut(line, "=")
	section, rest, _ := strings.Cut(key, ".")
	dot := strings.LastIndexByte(rest, '.')
	return gitconfig.Setting{Section: strings.ToLower(section), Subsection: rest[:max(dot, 0)], Name: strings.ToLower(rest[dot+1:]), Value: value}
}

func TestWhichSettingsReachOutside(t *testing.T) {
	top := t.TempDir()
	if err := os.Symlink("/etc", top+"/link"); err != nil {
		t.Fatal(err)
	}
	reaching := []string{
		"extensions.refStorage=reftable:///elsewhere", "extensions.refStorage=files://refs2", "submodule.a.gitdir=../x", "submodule.a.gitdir=x",
		"submodule.a.gitdir=.git/modules/a/../../../x", "gc.repackFilterTo=packs", "http.cookieFile=jar", "http.https://example.com.cookieFile=jar",
		"format.outputDirectory=out", "fsmonitor.socketDir=/x", "gitcvs.ext.logFile=x", "trace2.eventTarget=/x", "safe.directory=*",
		"commit.template=~/.ssh/id_rsa", "commit.template=link/passwd", "commit.template=link/../x", "core.attributesFile=../x", "mailmap.file=:(optional)/x",
		"blame.ignoreRevsFile=%(prefix)/x", "format.signatureFile=/x", "fetch.fsck.skipList=/x", "http.sslKey=/x", "http.sslCAInfo=ca.pem", "gpg.ssh.allowedSignersFile=/x",
		"http.proxy=example.com:1", "remote.origin.proxy=example.com:1", "merge.tool=../../x", "hook.lint.command=x", "hook.lint.event=pre-commit",
		"alias.x.command=!sh", "gc.recentObjectsHook=x", "trailer.a.cmd=x", "tar.xz.command=x", "sendemail.smtpServerOption=-C",
		"future.someFile=/x", "future.someCommand=x",
	}
	harmless := []string{
		"extensions.refStorage=reftable", "submodule.a.gitdir=.git/modules/a", "submodule.a.url=/elsewhere", "remote.origin.url=/elsewhere",
		"commit.template=.gitmessage", "blame.ignoreRevsFile=.git-blame-ignore-revs", "core.excludesFile=/dev/null", "http.cookieFile=",
		"core.quotePath=false", "credential.useHttpPath=true", "merge.tool=vimdiff", "alias.co.command=checkout", "user.name=~me", "branch.file.remote=origin",
	}
	for want, lines := range map[bool][]string{true: reaching, false: harmless} {
		for _, line := range lines {
			if got := reachesOutside(settingOf(line), top+"/.git", []string{top}); got != want {
				t.Errorf("%s reaches outside: %v", line, got)
			}
		}
	}
}
