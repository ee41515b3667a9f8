package tmpsync

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
)

var (
	sharedDirs = []string{"/tmp", "/var/tmp"}
	// A path is a whole quoted string, or ends where a shell's word would.
	quotedPath = regexp.MustCompile(`["']((?:/var)?/tmp/[^"'\n]+)["']`)
	barePath   = regexp.MustCompile(`(?:^|[^\w./-]|//|(?:^|\s)-[a-zA-Z])((?:/var)?/tmp/[^\s"'` + "`" + `;|&<>()\\]+)`)

	// The names of secret files, and of other programs' folders, begin with one of these.
	secretFiles = []string{"krb5cc", "xauth", "serverauth", "x509up_", "bt_u"}
	secretDirs  = []string{
		"ssh-", "gpg-", "tmux-", "dbus-", "pulse-", "keyring", "systemd-private-", "snap-private-", "snap.",
		"org.chromium.", "com.google.chrome", "com.brave.", "com.microsoft.edge", "chrom", "brave", "firefox", "mozilla", "rust_mozprofile",
		"scoped_dir", "puppeteer_dev_", "playwright_",
	}
)

// named returns the paths in the shared directories that a command's text mentions.
func named(argv []string, tempDir string) []string {
	const most = 64
	var paths []string
	for _, argument := range argv {
		if tempDir != "" {
			argument = strings.NewReplacer(`"$TMPDIR"`, tempDir, "${TMPDIR}", tempDir, "$TMPDIR", tempDir).Replace(argument)
		}
		if !strings.Contains(argument, "/tmp/") {
			continue
		}
		found := []string{argument}
		for _, match := range slices.Concat(quotedPath.FindAllStringSubmatch(argument, most), barePath.FindAllStringSubmatch(argument, most)) {
			beforeComma, _, _ := strings.Cut(match[1], ",")
			found = append(found, match[1], beforeComma)
		}
		for _, name := range found {
			if name = path.Clean(name); sharedDirOf(name) != "" && !slices.Contains(paths, name) && len(paths) < most {
				paths = append(paths, name)
			}
		}
	}
	return paths
}

// IsShared reports whether a path lies below /tmp or /var/tmp.
func IsShared(name string) bool { return sharedDirOf(name) != "" }

func sharedDirOf(name string) string {
	if i := slices.IndexFunc(sharedDirs, func(dir string) bool { return name != dir && safefs.Within(name, dir) }); i >= 0 {
		return sharedDirs[i]
	}
	return ""
}

// isExchange reports whether a path may be a file that agents pass between commands,
// rather than a secret or a part of someone's repository, settings or browser profile.
func isExchange(name string) bool {
	shared := sharedDirOf(name)
	parts := strings.Split(strings.ToLower(name[len(shared)+1:]), "/")
	for i, part := range parts {
		begins := func(start string) bool { return strings.HasPrefix(part, start) }
		if begins(".") && !begins(".tmp") || slices.ContainsFunc(secretFiles, begins) || i < len(parts)-1 && slices.ContainsFunc(secretDirs, begins) {
			return false
		}
	}
	for dir := path.Dir(name); dir != shared; dir = path.Dir(dir) {
		for _, mark := range []string{".git", "HEAD", "Local State", "cookies.sqlite"} {
			if safefs.FileType(dir+"/"+mark) != 0 {
				return false
			}
		}
	}
	return true
}
