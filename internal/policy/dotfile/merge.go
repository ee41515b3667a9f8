// Package dotfile applies a command's change to a settings file, which may have credentials and edits that the command never saw.
package dotfile

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"clawrun/internal/policy/agentstate"
	"clawrun/internal/policy/secret"
)

// Largest is the size of the largest file that is merged.
const Largest = 1 << 20

// Merge returns present with the change from seen to wanted. It is not clean if the change
// touches what differs in present, or would bring one of its credentials into view.
func Merge(name string, seen, present, wanted []byte) (merged []byte, clean bool) {
	for _, content := range [][]byte{seen, present, wanted} {
		if len(content) > Largest || bytes.IndexByte(content, 0) >= 0 {
			return nil, false
		}
	}
	switch path.Ext(name) {
	case ".json", ".jsonc":
		merged, clean = agentstate.Merge(name, seen, present, wanted)
	case ".toml", ".yaml", ".yml":
		if merged, clean = agentstate.Merge(name, seen, present, wanted); !clean {
			merged, clean = mergeSections(name, seen, present, wanted)
			_, parses := agentstate.Merge(name, merged, merged, merged)
			clean = clean && parses
		}
	default:
		merged, clean = mergeSections(name, seen, present, wanted)
	}
	if !clean || exposes(present, wanted, merged) {
		return nil, false
	}
	return merged, true
}

// exposes reports whether a line that redaction withheld would be shown after a merge, as when the tag before a password has changed.
func exposes(present, wanted, merged []byte) bool {
	known, shown := lineSet(slices.Concat(secret.Redact(present), []byte("\n"), wanted)), lineSet(secret.Redact(merged))
	for line := range lineSet(present) {
		if line != "" && shown[line] && !known[line] {
			return true
		}
	}
	return false
}

func lineSet(content []byte) map[string]bool {
	set := map[string]bool{}
	for line := range strings.Lines(string(content)) {
		set[strings.TrimSpace(line)] = true
	}
	return set
}
