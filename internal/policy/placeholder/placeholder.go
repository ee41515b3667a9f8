// Package placeholder makes the worthless values that commands get in place of secrets.
package placeholder

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

// The mark and the digits make 36 characters, as many as GitHub's and npm's tokens have after their prefix.
const (
	mark   = "clawrun0placeholder0"
	digits = 16
)

// Clients check a key's prefix, or choose by it how to send the key. A longer prefix stands before a shorter one that starts it.
var prefixes = []string{
	"sk-ant-api03-", "sk-ant-admin01-", "sk-ant-oat01-", "sk-ant-", "sk-proj-", "sk-svcacct-", "sk-admin-", "sk-or-v1-", "sk-",
	"sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_",
	"glpat-", "npm_", "pypi-", "hf_", "gsk_", "xai-", "xoxb-", "xoxp-", "xapp-", "AIza", "SG.",
}

// For returns the placeholder of a variable. It depends on the name and on the value's Prefix alone, so it tells nothing of the value.
func For(name, value string) string {
	sum := sha256.Sum256([]byte(name))
	return Prefix(value) + mark + hex.EncodeToString(sum[:digits/2])
}

// Prefix returns the well-known start of a key, or "".
func Prefix(value string) string {
	for _, prefix := range prefixes {
		if strings.HasPrefix(value, prefix) {
			return prefix
		}
	}
	return ""
}

// Is reports whether text is a placeholder and nothing else.
func Is(text string) bool {
	prefix, rest, found := strings.Cut(text, mark)
	return found && (prefix == "" || slices.Contains(prefixes, prefix)) && len(rest) == digits && startsWithDigits(rest)
}

// In reports whether text contains a placeholder.
func In(text string) bool {
	return slices.ContainsFunc(strings.Split(text, mark)[1:], startsWithDigits)
}

func startsWithDigits(text string) bool {
	return len(text) >= digits && strings.Trim(text[:digits], "0123456789abcdef") == ""
}
