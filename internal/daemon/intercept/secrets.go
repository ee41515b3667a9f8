package intercept

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"strings"
	"sync"
)

// secrets are the values that a connection has come to know. One stays masked after its key is changed or revoked.
type secrets struct {
	mu           sync.Mutex
	placeholders map[string]string // The map is by value.
	mask         *masker
}

func (s *secrets) learnKnown(keys []Key) {
	for _, key := range keys {
		s.learn(key.Known(), key.Placeholder)
	}
}

func (s *secrets) learn(value, placeholder string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.placeholders[value]; known || len(value) < gramSize {
		return
	}
	if s.placeholders == nil {
		s.placeholders = map[string]string{}
	}
	s.placeholders[value] = placeholder
	s.mask = newMasker(s.placeholders)
}

// masker returns nil while no value is known.
func (s *secrets) masker() *masker {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mask
}

// forms returns the ways in which a server may write a value, each with a mask of the same length.
func forms(value, placeholder string) map[string]string {
	mask := fit(placeholder, len(value))
	masks := map[string]string{value: mask}
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for offset := range 3 {
			masks[base64Within(encoding, value, offset)] = base64Within(encoding, mask, offset)
		}
	}
	all := map[string]string{}
	for text, mask := range masks {
		for _, escaped := range escapes(text) {
			all[escaped] = fit(mask, len(escaped))
		}
	}
	return all
}

// fit cuts or pads text to a length.
func fit(text string, length int) string { return (text + strings.Repeat("x", length))[:length] }

// base64Within returns the characters that depend on text alone, when it is encoded after offset other bytes.
func base64Within(encoding *base64.Encoding, text string, offset int) string {
	encoded := encoding.EncodeToString(append(make([]byte, offset), text...))
	return encoded[(offset*8+5)/6 : (offset+len(text))*8/6]
}

var percentEscape = regexp.MustCompile(`%[0-9A-F]{2}`)

// escapes returns text as it is, and as the common libraries write it in URLs and in JSON.
func escapes(text string) []string {
	query := url.QueryEscape(text)
	component := strings.ReplaceAll(query, "+", "%20")
	quoted, _ := json.Marshal(text) // A string always encodes.
	forHTML := string(quoted[1 : len(quoted)-1])
	plain := strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(forHTML)
	return []string{
		text,
		query, component, url.PathEscape(text),
		strings.ReplaceAll(component, "%2F", "/"),                  // Python leaves slashes.
		percentEscape.ReplaceAllStringFunc(query, strings.ToLower), // .NET writes lower case.
		plain, forHTML,
		strings.ReplaceAll(plain, "/", `\/`),       // PHP escapes slashes.
		strings.ReplaceAll(forHTML, "=", `\u003d`), // Gson escapes equals signs.
		strings.ReplaceAll(plain, "+", `\u002B`),   // .NET escapes plus signs.
	}
}
