package reconcile

import (
	"path"
	"strings"

	"clawrun/internal/base/safefs"
	"clawrun/snapshot/internal/sqliteunit"
	"clawrun/snapshot/internal/tree"
)

// IsEntangled reports whether a rollback may compare a real file's content together with that of others, as in a
// repository or a database, so that it must not stay unread. changed tells which other paths the same operation changes.
func IsEntangled(cursor *safefs.Cursor, name string, entry *tree.Entry, changed func(name string) bool) bool {
	if sqliteunit.HasLog(cursor, name, entry) {
		return true
	}
	inRepository := strings.Contains("/"+name, ".git/") || path.Base(name) == ".git"
	for dir := path.Dir(name); !inRepository && dir != tree.Root; dir = path.Dir(dir) {
		inRepository = changed(dir + "/HEAD")
	}
	return inRepository && !strings.HasSuffix(name, ".pack")
}
