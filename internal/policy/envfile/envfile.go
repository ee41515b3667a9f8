// Package envfile says which of a workspace's files are env files, and which of their values commands do not see.
package envfile

import (
	"math"
	"path"
	"slices"
	"strings"

	"clawrun/internal/base/safefs"
	"clawrun/internal/format/dotenv"
	"clawrun/internal/policy/placeholder"
	"clawrun/internal/policy/secret"
)

// Set is a workspace's env files. Their names are relative to it. The zero Set has none.
type Set struct {
	Workspace string
	// Patterns are the profile's filesystem.env_files.
	Patterns []string
	// IsLogin is as in dotenv.Rules.
	IsLogin func(name, value string, getenv func(string) string) bool
	// Committed, if set, returns a file as the commit that is checked out has it, or nil.
	Committed func(name string) []byte
}

var templateWords = []string{"example", "sample", "template", "dist"}

// Has reports whether a name is that of an env file. A * does not match a template, such as .env.example.
func (s Set) Has(name string) bool {
	return slices.ContainsFunc(s.Patterns, func(pattern string) bool {
		return safefs.Matches(pattern, name) && (!isTemplate(name) || isTemplate(pattern))
	})
}

func isTemplate(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(path.Base(name)), func(r rune) bool { return strings.ContainsRune("._-", r) })
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(templateWords, word) })
}

// List returns the names that the patterns stand for, in directories that exist and are reached without a symlink.
// A last part without a * is listed even if there is no such file.
func (s Set) List() (names []string) {
	if len(s.Patterns) == 0 {
		return nil
	}
	root, err := safefs.Open(s.Workspace)
	if err != nil {
		return nil
	}
	defer root.Close()
	for _, pattern := range s.Patterns {
		names = append(names, expand(root, ".", pattern)...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return !s.Has(name) })
}

func expand(dir *safefs.Dir, at, pattern string) (found []string) {
	first, rest, goesOn := strings.Cut(pattern, "/")
	names := []string{first}
	if strings.Contains(first, "*") {
		// A command cannot list an unreadable directory either.
		names, _ = dir.FirstNames(math.MaxInt, func(name string) bool { return safefs.Matches(first, name) })
	}
	for _, name := range names {
		if !goesOn {
			found = append(found, path.Join(at, name))
		} else if below, err := dir.OpenDir(name); err == nil {
			found = append(found, expand(below, path.Join(at, name), rest)...)
			below.Close()
		}
	}
	return found
}

func (s Set) rules(name string) dotenv.Rules {
	rules := dotenv.Rules{IsSecret: secret.InVariable, Placeholder: placeholder.For, IsPlaceholder: placeholder.Is, HasPlaceholder: placeholder.In, IsLogin: s.IsLogin}
	if s.Committed != nil {
		rules.Known = s.Committed(name)
	}
	return rules
}

// Show returns what commands see of an env file.
func (s Set) Show(name string, content []byte) []byte { return s.rules(name).Show(content) }

// Keep returns an edit of what Show returned, with the real values back. Its error names a remedy.
func (s Set) Keep(name string, original, edited []byte) ([]byte, error) {
	return s.rules(name).Keep(original, edited)
}

// From returns the set with names that are relative to dir, which is the workspace or holds it.
func (s Set) From(dir string) Set {
	prefix := strings.TrimPrefix(s.Workspace[len(dir):]+"/", "/")
	outer := Set{Workspace: dir, IsLogin: s.IsLogin}
	for _, pattern := range s.Patterns {
		outer.Patterns = append(outer.Patterns, prefix+pattern)
	}
	if s.Committed != nil {
		outer.Committed = func(name string) []byte { return s.Committed(strings.TrimPrefix(name, prefix)) }
	}
	return outer
}

// Loses is as in dotenv.Rules.
func (s Set) Loses(name string, before, after []byte) bool { return s.rules(name).Loses(before, after) }
