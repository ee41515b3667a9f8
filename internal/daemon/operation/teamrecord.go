package operation

import (
	"net/url"
	"path/filepath"
	"strings"

	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/ceiling"
	"clawrun/sandbox/reach"
)

// hideRecord keeps commands from the file of the key that signs this machine's records, and from a bucket that lies where they write.
// A bucket elsewhere is not looked at, since it may be on a share that hangs.
func (s *Service) hideRecord(files *reach.Files) {
	set, _ := ceiling.LoadSync(s.Settings.Path) // With a fault in it, nothing is synced.
	if inHome, is := strings.CutPrefix(set.Key, "~/"); is {
		files.Hidden = append(files.Hidden, filepath.Join(files.Home, inHome))
	} else if filepath.IsAbs(set.Key) {
		files.Hidden = append(files.Hidden, filepath.Clean(set.Key))
	}
	if set.URL == "" {
		return
	}
	if store, err := url.Parse(set.URL); err == nil && store.Scheme == "file" && safefs.WithinAny(filepath.Clean(store.Path), files.Roots) {
		for _, folder := range []string{"heads", "devices", "witnesses", "answers"} {
			files.Hidden = append(files.Hidden, filepath.Join(store.Path, folder))
		}
	}
}
