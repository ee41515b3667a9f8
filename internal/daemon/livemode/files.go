package livemode

import (
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/shellparse"
	"clawrun/internal/format/sqlite"
)

// Place is where a command runs.
type Place struct {
	Dir   string
	Roots []string
	// Outputs are the inodes of the files that its output is redirected to.
	Outputs []uint64
	// OneID means that the daemon's namespace maps only the user's own ID, so
	// that an overlay cannot copy up files with another owner or group.
	OneID bool
	// Production means that every overwrite must wait for approval, which one of an open database cannot if it is live.
	Production bool
}

// NeedsRealFiles looks at the roots, the directory and the files that the command
// names, and so finds the common cases without walking the workspace.
func (p Place) NeedsRealFiles(text shellparse.Text) bool {
	const most = 64
	seen := map[string]bool{}
	for _, word := range slices.Concat(p.Roots, []string{p.Dir}, text.Words[:min(most, len(text.Words))]) {
		if word == "" || word[0] == '-' || strings.Contains(word, "\n") {
			continue
		}
		if !path.IsAbs(word) {
			word = p.Dir + "/" + word
		}
		for name := path.Clean(word); !seen[name] && safefs.WithinAny(name, p.Roots); name = path.Dir(name) {
			var stat unix.Stat_t
			if seen[name] = true; unix.Lstat(name, &stat) == nil && p.needs(name, &stat) {
				return true
			}
		}
	}
	return p.mayUseOpenDatabase(text)
}

func (p Place) needs(name string, stat *unix.Stat_t) bool {
	isFile := stat.Mode&unix.S_IFMT == unix.S_IFREG
	foreign := p.OneID && (int(stat.Uid) != os.Geteuid() || int(stat.Gid) != os.Getegid())
	return foreign && unix.Access(name, unix.W_OK) == nil || isFile && (slices.Contains(p.Outputs, stat.Ino) || isOpenDatabase(name, stat))
}

// isOpenDatabase reports whether another process has a SQLite file open for writing, since an overlay would not share its locks.
func isOpenDatabase(name string, stat *unix.Stat_t) bool {
	const pageSize = 512
	if stat.Size == 0 || stat.Size%pageSize != 0 {
		return false
	}
	file, err := safefs.OpenNode(name, unix.S_IFREG)
	if err != nil {
		return false
	}
	defer file.Close()
	header := make([]byte, len(sqlite.Magic))
	_, _ = file.ReadAt(header, 0) // A file that cannot be read does not count as a database.
	return string(header) == sqlite.Magic && file.HasWriter()
}
