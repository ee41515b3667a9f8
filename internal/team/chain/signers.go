package chain

import (
	"path"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// signers has the options of each line of an allowed_signers file, by key. It is read here, since ssh-keygen
// refuses every key for a user who is not in /etc/passwd, as in a pod.
type signers map[string][][]string

func parseSigners(content []byte) signers {
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content); err == nil {
		content = decoded
	}
	parsed := signers{}
	for line := range strings.Lines(string(content)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
		if err != nil || len(options) > 0 { // It is not a key that was pasted without a principal.
			end := strings.IndexAny(line, " \t")
			if line[0] == '"' {
				end = strings.IndexByte(line[1:], '"') + 1
			}
			key, _, options, _, err = ssh.ParseAuthorizedKey([]byte(line[end+1:]))
		}
		if err == nil {
			parsed[keyText(key)] = append(parsed[keyText(key)], options)
		}
	}
	return parsed
}

func (s signers) admit(key string, at time.Time) bool {
	for _, options := range s[key] {
		admitted := true
		for _, option := range options {
			admitted = admitted && allows(option, at)
		}
		if admitted {
			return true
		}
	}
	return false
}

// allows is false for an option that it does not know, and so for cert-authority.
func allows(option string, at time.Time) bool {
	name, value, _ := strings.Cut(option, "=")
	switch value = strings.Trim(value, `"`); strings.ToLower(name) {
	case "namespaces":
		listed := false
		for pattern := range strings.SplitSeq(value, ",") {
			pattern, negated := strings.CutPrefix(pattern, "!")
			matches, _ := path.Match(pattern, Namespace) // A malformed pattern matches nothing.
			if matches && negated {
				return false
			}
			listed = listed || matches
		}
		return listed
	case "valid-after":
		limit, ok := signersTime(value)
		return ok && !at.Before(limit)
	case "valid-before":
		limit, ok := signersTime(value)
		return ok && !at.After(limit)
	}
	return false
}

// signersTime reads YYYYMMDD[HHMM[SS]][Z] as UTC, as approvals do.
func signersTime(text string) (time.Time, bool) {
	for _, layout := range []string{"20060102", "200601021504", "20060102150405"} {
		if at, err := time.Parse(layout, strings.TrimSuffix(text, "Z")); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}
