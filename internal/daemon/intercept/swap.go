package intercept

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

var (
	keyHeader = regexp.MustCompile(`^(x-auth-.+|x-.+-token|x-token|(private|job|deploy|circle)-token|fastly-key|x-functions-key|x-honeycomb-team|` +
		`(.+-)?(authorization|api[-_]?(key|token|secret)|(access|auth|secret|subscription|application|license)-(key|token)))$`)
	// Servers store these, or send them back, whatever the rest of the name is.
	storedHeader = regexp.MustCompile(`(^|-)(meta|metadata|idempotency|request|correlation|continuation|page)-`)
)

// authenticates reports whether a header is one in which servers look for a credential.
// A key that went anywhere else could be stored, and then be read by others.
func authenticates(name string) bool {
	name = strings.ToLower(name)
	return keyHeader.MatchString(name) && !storedHeader.MatchString(name)
}

// swapKeys puts real values in place of the placeholders in the request's authentication headers.
func (c *call) swapKeys(keys []Key) error {
	if len(keys) == 0 {
		return nil
	}
	for name, values := range c.r.Header {
		if !authenticates(name) {
			continue
		}
		for i, value := range values {
			text, encode := openBasic(value, keys)
			swapped, err := c.swap(text, keys)
			if err != nil {
				return err
			}
			if swapped == text {
				continue
			}
			if values[i] = encode(swapped); !httpguts.ValidHeaderFieldValue(values[i]) {
				return fmt.Errorf("the key for the %s header has a line break or a control character in it. Correct its value", name)
			}
		}
	}
	return nil
}

// openBasic returns the user and password of Basic credentials, or any other value as it is, and a function that does the reverse.
func openBasic(value string, keys []Key) (string, func(string) string) {
	scheme, encoded, _ := strings.Cut(value, " ")
	// Some servers take a bare key after "Basic", and a placeholder may happen to be valid base64.
	bare := slices.ContainsFunc(keys, func(key Key) bool { return key.Placeholder == encoded })
	if strings.EqualFold(scheme, "Basic") && !bare {
		if plain, err := base64.RawStdEncoding.DecodeString(strings.Trim(encoded, " =")); err == nil {
			return string(plain), func(text string) string { return scheme + " " + base64.StdEncoding.EncodeToString([]byte(text)) }
		}
	}
	return value, func(text string) string { return text }
}

func (c *call) swap(text string, keys []Key) (string, error) {
	for _, key := range keys {
		if key.Placeholder == "" || !strings.Contains(text, key.Placeholder) {
			continue
		}
		if strings.EqualFold(c.r.Method, http.MethodTrace) || strings.EqualFold(c.r.Method, "TRACK") {
			return "", fmt.Errorf("%s would send the key %s back. Leave the key out, or use another method", c.r.Method, key.Name)
		}
		value, err := key.Value(c.r.Context())
		if err != nil {
			return "", err
		}
		if len(value) < gramSize {
			return "", fmt.Errorf("the key %s has fewer than %d bytes, too few to be masked in responses. Give it a longer value", key.Name, gramSize)
		}
		c.secrets.learn(value, key.Placeholder)
		text = strings.ReplaceAll(text, key.Placeholder, value)
	}
	return text, nil
}
