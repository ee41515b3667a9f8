// Package secret recognises credentials by their names and shapes.
package secret

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	secretWords   = []string{"KEY", "PASS", "PWD", "AUTH", "PAT", "DSN", "JWT", "COOKIE", "WEBHOOK", "SECRETS", "CREDS", "EXTRAHEADER", "AUTHORIZATION"}
	secretEndings = []string{"TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS", "APIKEY", "ACCESSKEY", "SECRETKEY", "PRIVATEKEY", "AUTHIDENT", "SSHPASS"}

	// The user part of an http URL is often a token, even without a password. A database's user or password may have a bare @ in it.
	urlCredentials = regexp.MustCompile(`(https?://)[^\s/@"'<>]+@|(://)[^\s/:"'<>]*:[^\s/"'<>]+@`)
	knownShapes    = regexp.MustCompile(`\b(gh[pousr]_|github_pat_|glpat-|npm_|pypi-|hf_|sk-|[sr]k_live_|xox[a-z]-|AIza)[\w-]{24,}|\bA[KS]IA[A-Z0-9]{16}\b|\beyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]*|-----BEGIN [A-Z ]*PRIVATE KEY`)
	// Looking for these first lets most values skip the slower patterns.
	shapeMarks = []string{"@", "_", "-", "AIza", "IA", "eyJ"}
)

func isSecretName(name string) bool {
	name = strings.ToUpper(name)
	words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	if name == "PWD" || strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
		return false
	}
	public := slices.Contains(words, "PUBLIC") || slices.Contains(words, "PUBLISHABLE")
	return name == "BW_SESSION" || strings.HasPrefix(name, "OP_SESSION_") || slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains(secretWords, word) && !public ||
			slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(word, ending) })
	})
}

func isSwitch(value string) bool {
	return slices.Contains([]string{"", "0", "1", "true", "false"}, strings.ToLower(value))
}

// InVariable reports whether a variable's name or value looks like a secret. A proxy's
// password does not count, since without it there would be no network at all.
func InVariable(name, value string) bool {
	switch upper := strings.ToUpper(name); {
	case isSwitch(value), upper == "HTTP_PROXY", upper == "HTTPS_PROXY", upper == "ALL_PROXY", upper == "PATH", upper == "PWD":
		return false
	case isSecretName(name):
		return true
	case strings.HasPrefix(name, "GIT_CONFIG_VALUE_") && strings.Contains(strings.ToLower(value), "authorization:"):
		return true
	}
	return slices.ContainsFunc(shapeMarks, func(mark string) bool { return strings.Contains(value, mark) }) &&
		(strings.Contains(value, "@") && urlCredentials.MatchString(value) || len(value) >= 20 && len(value) < 8192 && knownShapes.MatchString(value))
}
