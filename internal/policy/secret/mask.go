package secret

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const masked = "[redacted]"

// A text that has none of these lower-case words skips the slower patterns.
var maskMarks = []string{"token", "secret", "pass", "key", "auth", "_pwd", "_pat", "_dsn", "jwt", "cookie", "webhook", "cred", "://", "-u ", "--user", " -p", " -a ", "密码"}

var maskPatterns = sync.OnceValue(func() (p struct{ key, header, login, setting *regexp.Regexp }) {
	p.key = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY.*?(-----END [A-Z ]*-----|$)`)
	p.header = regexp.MustCompile(`(?i)(\b(?:authorization: *(?:(?:bearer|basic|token) +)?|(?:set-)?cookie: *|password is +|secret_access_key +)|密码(?:是|：|:) *)[^\s"'$，。]+`)
	p.login = regexp.MustCompile(`((?:\bcurl\b[^\n;&|]* (?:-u|--user)[ =]["']?[^\s:"']+:|\b(?:mysql\w*|mariadb)\b[^\n;&|]*? -p|\bsshpass -p ?|\blogin\b[^\n;&|]*? -p |\bredis-cli\b[^\n;&|]*? -a )["']?)[^\s"'$]+`)
	p.setting = regexp.MustCompile(`(?:--([\w-]+) +|([\w.-]+)["']?(?:=|: *))("[^"\n]*"|'[^'\n]*'|[^\s"'&;|<>()=-][^\s"'&;|<>()]*)`)
	return p
})

// Mask returns a command line or a message with a mark in place of each credential, as far as names, shapes and remembered values tell.
func Mask(text string) string {
	text = MaskKnown(text)
	lower := strings.ToLower(text)
	if slices.ContainsFunc(maskMarks, func(mark string) bool { return strings.Contains(lower, mark) }) {
		p := maskPatterns()
		text = p.login.ReplaceAllString(p.header.ReplaceAllString(p.key.ReplaceAllString(text, masked), "${1}"+masked), "${1}"+masked)
		text = maskSettings(maskURLs(text), p.setting)
	}
	if slices.ContainsFunc(shapeStarts, func(start string) bool { return strings.Contains(text, start) }) {
		text = knownShapes.ReplaceAllString(text, masked)
	}
	return text
}

var shapeStarts = []string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "npm_", "pypi-", "hf_", "sk-", "k_live_", "xox", "AIza", "AKIA", "ASIA", "eyJ"}

func maskURLs(text string) string {
	return urlCredentials.ReplaceAllString(text, "${1}${2}"+masked+"@")
}

func maskSettings(text string, setting *regexp.Regexp) string {
	var clean strings.Builder
	for {
		at := setting.FindStringSubmatchIndex(text)
		if at == nil {
			return clean.String() + text
		}
		name, start, end := text[max(at[2], at[4]):max(at[3], at[5])], at[6], at[7]
		value := strings.Trim(text[start:end], `"'`)
		// A value that is no secret may hold a setting that is, as a URL does.
		if clean.WriteString(text[:start]); !isSecretSetting(name, value) || strings.HasPrefix(value, "$") || strings.EqualFold(name, "authorization") || strings.HasSuffix(name, "-stdin") {
			text = text[start:]
			continue
		}
		clean.WriteString(strings.Replace(text[start:end], value, masked, 1))
		text = text[end:]
	}
}
