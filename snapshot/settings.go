package snapshot

import (
	"bytes"
	"maps"
	"slices"
)

// StandIn is the regular file that a command was shown in place of the real one. A Mode of 0 means that it saw none.
type StandIn struct {
	Mode    uint32
	Content []byte
}

// Settings tells which of an operation's changes outside the workspace are to the user's settings. All paths are absolute.
type Settings struct {
	Home string `cbor:"1,keyasint,omitempty"`
	// Paths each stand for all below them.
	Paths []string `cbor:"2,keyasint,omitempty"`
	// Redacted has the patterns of the files that commands see without their credentials.
	Redacted []string `cbor:"3,keyasint,omitempty"`
	// Appended has the lines that commands see at the end of a file.
	Appended map[string]string `cbor:"4,keyasint,omitempty"`
	// Cached has those of the paths that commands see through the overlay of a cache.
	Cached []string `cbor:"6,keyasint,omitempty"`
	// Real means that the changes are now those of the real files, with their credentials, and no longer of their stand-ins.
	Real bool `cbor:"5,keyasint,omitempty"`
}

// NoteSettings has the next Collect record which of the changes are to settings.
func (st *Stage) NoteSettings(settings Settings) { st.settings = &settings }

// settingsOf returns the settings that these operations changed, for the rollback that takes them back.
func (s *Store) settingsOf(ids []string) (all *Settings) {
	for _, id := range ids {
		r, _ := s.record(id)
		if r.Settings == nil {
			continue
		} else if all == nil {
			all = &Settings{Home: r.Settings.Home, Appended: map[string]string{}, Real: true}
		}
		all.Paths = slices.Compact(slices.Sorted(slices.Values(slices.Concat(all.Paths, r.Settings.Paths))))
		all.Redacted = slices.Compact(slices.Sorted(slices.Values(slices.Concat(all.Redacted, r.Settings.Redacted))))
		maps.Copy(all.Appended, r.Settings.Appended)
	}
	return all
}

// Rewritten returns a regular file's version with other content, for showing it.
func (v Version) Rewritten(rewrite func([]byte) []byte) (Version, error) {
	if !v.entry.IsFile() {
		return v, nil
	}
	var content bytes.Buffer
	if err := v.Copy(&content); err != nil {
		return v, err
	}
	v.entry, v.rewritten = new(*v.entry), new(string(rewrite(content.Bytes())))
	v.entry.Content.Size = int64(len(*v.rewritten))
	return v, nil
}
