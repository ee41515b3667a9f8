// Package sshconfig finds the Include lines in OpenSSH's client configuration.
package sshconfig

import (
	"path"
	"regexp"
	"strings"
)

// System is the configuration for all users.
const System = "/etc/ssh/ssh_config"

// Deepest is how far ssh follows includes within includes.
const Deepest = 16

var (
	includeLine = regexp.MustCompile(`(?im)^[ \t]*include(?:[ \t]*=|[ \t])(.*)$`)
	word        = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\\.|[^\s"'])+`)
	quoting     = regexp.MustCompile(`"([^"]*)"|'([^']*)'|\\([ "'\\])`)
)

// Base is what the paths of an Include line are relative to.
type Base struct{ Dir, Home string }

// MapIncludes returns text with each included path replaced by those that replace returns for it.
// replace gets an absolute pattern. A path with a token or variable in it is left to ssh.
func (b Base) MapIncludes(text string, replace func(pattern string) []string) string {
	return includeLine.ReplaceAllStringFunc(text, func(line string) string {
		var words []string
		for _, written := range word.FindAllString(includeLine.FindStringSubmatch(line)[1], -1) {
			if written[0] == '#' {
				break
			}
			pattern, known := b.absolute(quoting.ReplaceAllString(written, "$1$2$3"))
			if !known {
				words = append(words, written)
				continue
			}
			for _, name := range replace(pattern) {
				words = append(words, `"`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(name)+`"`)
			}
		}
		if words == nil {
			return ""
		}
		return "Include " + strings.Join(words, " ")
	})
}

// Includes returns the absolute patterns that text includes.
func (b Base) Includes(text string) (patterns []string) {
	b.MapIncludes(text, func(pattern string) []string {
		patterns = append(patterns, pattern)
		return nil
	})
	return patterns
}

func (b Base) absolute(written string) (pattern string, known bool) {
	switch below, inHome := strings.CutPrefix(written, "~/"); {
	case inHome:
		pattern = path.Join(b.Home, below)
	case path.IsAbs(written):
		pattern = path.Clean(written)
	case written != "" && written[0] != '~':
		pattern = path.Join(b.Dir, written)
	}
	return pattern, path.IsAbs(pattern) && !strings.Contains(written, "%") && !strings.Contains(written, "${")
}
