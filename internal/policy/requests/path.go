package requests

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// These are RFC 3986's characters that mean the same when they are encoded, and those that a path may have as they are, but that may not.
const (
	unreserved = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~"
	reserved   = "!$&'()*+,;=:@[]"
)

// normalizeIn gives a request the normal form of its path. After an error, the request is as it was.
func normalizeIn(r *http.Request, encoded string) error {
	if headerValues(r, "x-original-url", "x-rewrite-url") != nil {
		return errors.New("has a rival in the header X-Original-URL or X-Rewrite-URL")
	}
	normal, err := normalize(encoded)
	if err != nil {
		return err
	}
	r.URL.RawPath = normal
	r.URL.Path, err = url.PathUnescape(normal)
	return err
}

// normalize returns an encoded path without dot segments, doubled slashes or needless encoding. Its error says what makes a path unclear.
func normalize(encoded string) (string, error) {
	rest, absolute := strings.CutPrefix(encoded, "/")
	if !absolute {
		return "", errors.New("does not begin with a slash")
	}
	var kept []string
	var decoded string
	for segment := range strings.SplitSeq(rest, "/") {
		var err error
		if decoded, err = url.PathUnescape(segment); err != nil {
			return "", errors.New("has a % that encodes nothing")
		}
		switch decoded {
		case "", ".":
		case "..":
			kept = kept[:max(0, len(kept)-1)]
		default:
			if err := checkSegment(decoded); err != nil {
				return "", err
			}
			kept = append(kept, reencode(segment))
		}
	}
	if decoded == "" || decoded == "." || decoded == ".." {
		kept = append(kept, "") // A final slash can name another resource, so it stays.
	}
	return "/" + strings.Join(kept, "/"), nil
}

// checkSegment refuses a decoded segment that a server might take for several, or for a dot segment.
func checkSegment(decoded string) error {
	if !utf8.ValidString(decoded) {
		return errors.New("has bytes that are not UTF-8")
	}
	folded := norm.NFKC.String(decoded) // Some servers read a fullwidth dot or slash as the plain one.
	name := folded
	if end := strings.IndexAny(folded, ";?#"); end >= 0 {
		name = folded[:end]
	}
	switch {
	case strings.ContainsAny(folded, `/\`):
		return errors.New("has an encoded slash or a backslash")
	case strings.ContainsFunc(folded, unicode.IsControl):
		return errors.New("has a control character")
	case hasEscape(folded):
		return errors.New("is encoded twice")
	case strings.HasPrefix(folded, ";"), strings.Contains(name, ".") && strings.Trim(name, ". ") == "":
		return errors.New("has a segment like ..;")
	}
	return nil
}

// hasEscape also finds the %uXXXX that IIS decodes.
func hasEscape(text string) bool {
	for _, after := range strings.Split(strings.ToLower(text), "%")[1:] {
		if after = strings.TrimPrefix(after, "u"); len(after) >= 2 && strings.Trim(after[:2], "0123456789abcdef") == "" {
			return true
		}
	}
	return false
}

// reencode spells a validly encoded segment in the one way that keeps its meaning.
func reencode(segment string) string {
	var out strings.Builder
	for i := 0; i < len(segment); i++ {
		char, plain := segment[i:i+1], unreserved+reserved
		if char == "%" {
			char, _ = url.PathUnescape(segment[i : i+3])
			plain, i = unreserved, i+2
		}
		if strings.Contains(plain, char) {
			out.WriteString(char)
		} else {
			fmt.Fprintf(&out, "%%%02X", char[0])
		}
	}
	return out.String()
}

// matches compares a decoded path with a pattern, in which * stands for any part of one segment or, at the end, for all the rest.
func matches(pattern, path string) bool {
	wanted, segments := strings.Split(pattern, "/"), strings.Split(path, "/")
	if len(segments) < len(wanted) || len(segments) > len(wanted) && !strings.HasSuffix(pattern, "*") {
		return false
	}
	for i, glob := range wanted {
		if !matchesSegment(glob, segments[i]) {
			return false
		}
	}
	return true
}

func matchesSegment(glob, segment string) bool {
	parts := strings.Split(glob, "*")
	for i := range parts {
		parts[i], _ = url.PathUnescape(parts[i]) // The profile has checked the encoding.
	}
	rest, found := strings.CutPrefix(segment, parts[0])
	if len(parts) == 1 {
		return found && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if found {
			_, rest, found = strings.Cut(rest, part)
		}
	}
	return found && strings.HasSuffix(rest, parts[len(parts)-1])
}
