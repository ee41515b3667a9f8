package hook

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// Files is what a tool call may touch. All paths are absolute, and free of symlinks.
type Files struct {
	// Paths are the paths as the agent is known to resolve them, and Alternatives are all other ways to resolve them.
	Paths, Alternatives []string
	// Ambiguity is set for a call that must be refused even if all of those paths are allowed.
	Ambiguity error
	// Rewrite, if it is set, makes the agent use exactly the path that was checked.
	Rewrite Rewrite
}

// derivedPaths is the input in which our plugin passes on the files that OpenClaw has found in a patch.
const derivedPaths = "derivedPaths"

// finder collects the Files of one event.
type finder struct {
	Event
	Files
	seen map[string]bool
}

// Files returns what the event's tool may touch.
func (e Event) Files() Files {
	f, t := &finder{Event: e, seen: map[string]bool{}}, e.tool()
	switch {
	case e.Use() == Unknown:
		f.findMentioned(t)
	case t.patch != "":
		f.findPatched(t)
	case len(t.paths) > 0:
		f.findNamed(t)
	}
	f.Alternatives = slices.DeleteFunc(f.Alternatives, func(name string) bool { return f.seen[name] })
	slices.Sort(f.Alternatives)
	f.Alternatives = slices.Compact(f.Alternatives)
	return f.Files
}

func (f *finder) doubt(name, cause string) {
	if f.Ambiguity == nil {
		f.Ambiguity = fmt.Errorf("refused %s, since %.200q %s; name the file once, by its plain absolute path, or use a shell command", f.Tool, name, cause)
	}
}

// resolve follows a path in two ways: as Node.js does, which removes ".." first, and as the kernel does.
func (f *finder) resolve(written, name string) (lexical, physical string) {
	first := safefs.Resolve(filepath.Clean(name), safefs.FileType)
	second := first
	if strings.Contains(name, "/..") {
		second = safefs.Resolve(name, safefs.FileType)
	}
	// A link such as /proc/self/cwd leads elsewhere for the agent than for its hook.
	if first.Through([]string{"/proc"}) || second.Through([]string{"/proc"}) {
		f.doubt(written, "leads through /proc")
	}
	return first.Path, second.Path
}

// everyReading returns every path to which some agent would resolve a name.
func (f *finder) everyReading(dir, name string) (paths []string) {
	if len(name) > unix.PathMax {
		f.doubt(name, "is longer than a path can be")
		return nil
	}
	names, all := readings(dir, name)
	if !all {
		f.doubt(name, "has too many readings")
	}
	for _, reading := range names {
		if strings.ContainsAny(reading, "\x00"+string(utf8.RuneError)) {
			f.doubt(name, "has a character that agents drop or replace")
			continue
		}
		full := absolute(dir, reading)
		lexical, physical := f.resolve(name, full)
		if paths = append(paths, lexical, physical); lexical != physical && (f.Use() == Edits || exists(full)) {
			f.doubt(name, `has a ".." whose meaning depends on who reads it`)
		}
		if address := fromFileURL(dir, reading); address != reading && strings.Contains(address+"/", "/../") {
			f.doubt(name, `is a URL with a ".."`)
		}
		if f.Use() != Edits {
			for _, similar := range lookalikes(filepath.Clean(full)) {
				target, _ := f.resolve(name, similar)
				paths = append(paths, target)
			}
		}
	}
	return paths
}

// add records a name from the call, and returns the path to which this agent resolves it.
func (f *finder) add(dir, name string) string {
	others := f.everyReading(dir, name)
	if len(others) == 0 {
		return dir
	}
	own, _ := f.resolve(name, f.spelled(dir, name))
	f.Alternatives = append(f.Alternatives, others...)
	f.keep(own)
	return own
}

// spelled returns the absolute path that this agent makes of a name, with its symlinks.
func (f *finder) spelled(dir, name string) string {
	for _, spell := range dialects[f.Agent].spellings {
		name = spell(dir, name)
	}
	return absolute(dir, name)
}

func (f *finder) keep(resolved string) {
	if !f.seen[resolved] {
		f.seen[resolved], f.Paths = true, append(f.Paths, resolved)
	}
}

// inputs returns the names that the call gives under one input key.
func (f *finder) inputs(key string) []string {
	names, only := texts(f.Input[key])
	if !only {
		f.doubt(key, "is not text")
	}
	return names
}

// findNamed collects the files of a tool whose inputs are paths and patterns.
func (f *finder) findNamed(t tool) {
	var names []string
	for _, key := range t.paths {
		names = append(names, f.inputs(key)...)
	}
	spare := f.spareNames(t.paths, names)
	if len(names) > 0 && len(spare) > 0 || len(spare) > 1 {
		f.doubt(spare[len(spare)-1], "is a second path, under a key that the tool may or may not read")
	}
	if len(names) == 0 && t.use != Edits && !t.takesURLs && (t.use != Reads || len(spare) == 0) {
		names = []string{"."}
	}
	for _, name := range append(names, spare...) {
		if t.takesURLs && regexp.MustCompile(`(?i)^(https?://|data:|media://)`).MatchString(name) {
			continue
		}
		dir := f.add(f.Dir, name)
		for _, key := range t.globs {
			f.addPatterns(dir, f.inputs(key))
		}
	}
	if key := t.paths[0]; f.Agent == Gemini && f.text(key) != "" && len(f.Paths) > 0 {
		f.pin(key, f.Paths[0])
	}
}

// pin rewrites Gemini CLI's input to the checked path. Otherwise Gemini would search for a missing
// relative path, start from an IDE's directory, and resolve symlinks in its own way.
func (f *finder) pin(key, checked string) {
	if decoded("", checked) != checked || !utf8.ValidString(checked) {
		f.doubt(f.text(key), "leads to a path that Gemini CLI would decode once more")
	} else if checked != f.text(key) {
		f.Rewrite = rewriteText(key, checked)
	}
}

func (f *finder) addPatterns(dir string, patterns []string) {
	for _, pattern := range patterns {
		bases, bounded := globBases(pattern)
		if !bounded {
			f.doubt(pattern, "is a pattern whose reach cannot be told")
		}
		for _, base := range bases {
			f.add(dir, cmp.Or(base, "."))
		}
	}
}

// spareNames returns the paths under input keys that the tool does not declare, since agents accept aliases for their keys.
func (f *finder) spareNames(keys, names []string) (spare []string) {
	for _, key := range slices.Sorted(maps.Keys(f.Input)) {
		if slices.Contains(keys, key) || !isPathKey(key) || key == derivedPaths {
			continue
		}
		found, _ := texts(f.Input[key])
		for _, name := range found {
			if !slices.Contains(names, name) && !slices.Contains(spare, name) {
				spare = append(spare, name)
			}
		}
	}
	return spare
}

func isPathKey(key string) bool {
	key = strings.TrimSuffix(strings.ToLower(key), "s")
	return slices.ContainsFunc([]string{"path", "file", "filename", "file_name", "dir", "directory", "folder", "cwd", "image", "media", "mediaurl", "pdf", "video", "audio"},
		func(ending string) bool { return strings.HasSuffix(key, ending) })
}

func (f *finder) findPatched(t tool) {
	// A patch under an undeclared key counts too, since another release of the agent may read that key.
	for _, key := range slices.Compact([]string{t.patch, "command", "input", "patchText", "patch"}) {
		for _, name := range patchedNames(f.text(key)) {
			if strings.TrimFunc(name, isBlank) != name || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' }) {
				f.doubt(name, "has white space that some agents keep and others drop")
			}
			f.add(f.Dir, strings.TrimFunc(name, isBlank))
		}
	}
	// OpenClaw's own list may be incomplete, so it only adds to ours.
	if f.Agent == OpenClaw {
		for _, name := range f.inputs(derivedPaths) {
			f.Alternatives = append(f.Alternatives, f.everyReading(f.Dir, name)...)
		}
	}
}

// findMentioned collects the files of an unknown tool. An input may only look like a path,
// as in a call to a web service, so only paths that exist on this machine count.
func (f *finder) findMentioned(t tool) {
	consider := func(dir, name string) {
		if len(name) > unix.PathMax {
			return
		}
		for _, reading := range f.everyReading(dir, name) {
			if safefs.FileType(reading) != 0 {
				f.keep(reading)
			}
		}
	}
	walk(f.RawInput, 0, func(key string, value json.RawMessage) {
		names, _ := texts(value)
		for _, name := range names {
			if _, isURL := cutPrefixFold(strings.TrimSpace(name), "file:/"); isURL || isPathKey(key) {
				consider(f.Dir, name)
			}
		}
	})
	if t.prompt == "" {
		return
	}
	// A mention is relative to the top of the checkout, which may be any directory above.
	for _, mention := range regexp.MustCompile("@(?:\"([^\"]+)\"|([^\\s\\p{Z}\\x{FEFF}\\v`,]+))").FindAllStringSubmatch(f.text(t.prompt), -1) {
		word := mention[1] + mention[2]
		beforeDots, _, _ := strings.Cut(word, "..")
		for _, name := range slices.Compact([]string{word, strings.TrimRight(word, ".:;!?)"), beforeDots}) {
			for dir := filepath.Clean(f.Dir); name != ""; dir = filepath.Dir(dir) {
				if consider(dir, name); dir == filepath.Dir(dir) {
					break
				}
			}
		}
	}
}
