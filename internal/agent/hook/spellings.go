package hook

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"clawrun/internal/base/safefs"
)

// A spelling is one transformation that some agent applies to a path from its model. Relative paths start from dir.
type spelling func(dir, name string) string

// allSpellings are tried on every agent's paths, since a new release or another tool of the agent may apply any of them.
var allSpellings = []spelling{trimmed, repaired, withoutAt, withoutAtOrRoot, withoutMediaTag, fromFileURL, decoded, inHome, composed}

// readings returns every path that the spellings make of a name, in any order, or false if there are too many.
func readings(dir, name string) ([]string, bool) {
	const most = 32
	found := []string{name}
	for i := 0; i < len(found) && len(found) <= most; i++ {
		for _, spell := range allSpellings {
			if next := spell(dir, found[i]); !slices.Contains(found, next) {
				found = append(found, next)
			}
		}
	}
	return found, len(found) <= most
}

// absolute leaves ".." in place, since its meaning depends on who reads it.
func absolute(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return dir + "/" + name
}

// trimmed removes the surrounding white space, as JavaScript defines it.
func trimmed(_, name string) string {
	return strings.TrimFunc(name, func(r rune) bool { return r == '\uFEFF' || r != '\u0085' && unicode.IsSpace(r) })
}

// repaired corrects two mistakes of models, as OpenClaw does: a stray closing tag, and a garbled Office extension.
func repaired(_, name string) string {
	if bare := strings.TrimRight(name, ">"); len(name)-len(bare) > 1 && strings.HasSuffix(bare, "</arg_value") {
		name = strings.TrimSuffix(bare, "</arg_value")
	}
	extension := strings.ToLower(filepath.Ext(name))
	for _, family := range []string{".doc", ".ppt", ".xls"} {
		if rest, found := strings.CutPrefix(extension, family); found && slices.Contains([]string{"odex", "codex", "xodex", "xcodex"}, rest) {
			return strings.TrimSuffix(name, filepath.Ext(name)) + family + "x"
		}
	}
	return name
}

// withoutAt drops the @ of a mention, unless a file's name really begins with it.
func withoutAt(dir, name string) string {
	first, _, _ := strings.Cut(name, "/")
	if len(name) < 2 || name[0] != '@' || !slices.Contains([]string{"@", "@~", "@file:"}, first) && exists(dir+"/"+first) {
		return name
	}
	return name[1:]
}

func exists(name string) bool { return safefs.Resolve(name, safefs.FileType).Missing == "" }

// withoutAtOrRoot drops the @ as Gemini CLI does, for which "@/src" lies in the project.
func withoutAtOrRoot(dir, name string) string {
	if bare := withoutAt(dir, name); bare != name {
		return strings.TrimLeft(bare, `/\`)
	}
	return name
}

func cutPrefixFold(text, prefix string) (string, bool) {
	if len(text) < len(prefix) || !strings.EqualFold(text[:len(prefix)], prefix) {
		return text, false
	}
	return text[len(prefix):], true
}

func withoutMediaTag(dir, name string) string {
	rest, tagged := cutPrefixFold(name, "media")
	if rest, found := strings.CutPrefix(trimmed(dir, rest), ":"); tagged && found && !strings.HasPrefix(rest, "//") {
		return trimmed(dir, rest)
	}
	return name
}

// fromFileURL follows the WHATWG parser of Node.js, which accepts much that net/url does not.
func fromFileURL(dir, name string) string {
	if !strings.Contains(name, ":") {
		return name
	}
	address := strings.NewReplacer("\t", "", "\n", "", "\r", "", `\`, "/").Replace(strings.TrimFunc(name, func(r rune) bool { return r <= ' ' }))
	rest, isURL := cutPrefixFold(address, "file:")
	if !isURL {
		return name
	}
	return decoded(dir, "/"+regexp.MustCompile(`^(?://[^/?#]*)?/?([^?#]*)`).FindStringSubmatch(rest)[1])
}

// decoded leaves a name with a faulty escape whole, as the callers of decodeURIComponent do.
func decoded(_, name string) string {
	if plain, err := url.PathUnescape(name); err == nil && utf8.ValidString(plain) {
		return plain
	}
	return name
}

func inHome(_, name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		return os.Getenv("HOME") + name[1:]
	}
	return name
}

func composed(_, name string) string { return norm.NFC.String(name) }

// lookalikes returns the files that an agent reads in place of a missing one: those
// whose names differ only in the kind of space, apostrophe or accent.
func lookalikes(name string) (found []string) {
	dir, base := filepath.Split(name)
	if !strings.ContainsFunc(base, func(r rune) bool { return r == ' ' || r == '\'' || r > unicode.MaxASCII }) || exists(name) {
		return nil
	}
	apostrophes := strings.NewReplacer("\u2018", "'", "\u2019", "'")
	wanted := apostrophes.Replace(norm.NFKC.String(base))
	entries, _ := os.ReadDir(dir) // A directory that cannot be read has no lookalikes.
	for _, entry := range entries {
		if apostrophes.Replace(norm.NFKC.String(entry.Name())) == wanted {
			found = append(found, dir+entry.Name())
		}
	}
	return found
}
