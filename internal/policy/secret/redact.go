package secret

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// Each pattern captures a setting's name, and then its value.
	quotedSettings = []*regexp.Regexp{
		regexp.MustCompile(`([\w.-]+)["']?[ \t]*[=:][ \t]*"((?:[^"\\\n]|\\.)*)"`),
		regexp.MustCompile(`([\w.-]+)["']?[ \t]*[=:][ \t]*'([^'\n]*)'`),
		regexp.MustCompile(`<(\w+)>([^<]*)</`),
		regexp.MustCompile(`"--([\w-]+)"\s*,\s*"([^"]*)"`),
		regexp.MustCompile(`key="([^"]*)"\s+value="([^"]*)"`),
	}
	bareSetting = regexp.MustCompile(`([\w.-]+)"?(?:\s*=\s*|:\s+)([^\s"'{\[][^\s]*)`)
	reference   = regexp.MustCompile(`^\$\{[\w.:?-]+\}$`)
	// Bundler keeps user:password under the name of the host.
	bundlerHost = regexp.MustCompile(`^BUNDLE_\w+__(COM|ORG|NET|IO|DEV)$`)
)

func isSecretSetting(name, value string) bool {
	return (isSecretName(name) && name != "key" || bundlerHost.MatchString(name)) && !isSwitch(value) && !reference.MatchString(value)
}

// Redact returns a settings file without its credentials, in a form that its
// program can still read. It knows INI, TOML, YAML, JSON and XML.
func Redact(content []byte) []byte {
	var clean []byte
	text := urlCredentials.ReplaceAllString(string(content), "$1$2")
	for _, setting := range quotedSettings {
		for _, at := range slices.Backward(setting.FindAllStringSubmatchIndex(text, -1)) {
			if isSecretSetting(text[at[2]:at[3]], text[at[4]:at[5]]) {
				text = text[:at[4]] + text[at[5]:]
			}
		}
	}
	for line := range strings.Lines(text) {
		if !hasBareSecret(line) {
			clean = append(clean, knownShapes.ReplaceAllString(line, "")...)
		}
	}
	return clean
}

func hasBareSecret(line string) bool {
	for _, match := range bareSetting.FindAllStringSubmatch(line, -1) {
		// A JSON line is kept, since removing it would break the file and an unquoted value there is only a number or a boolean.
		if isSecretSetting(match[1], strings.TrimRight(match[2], ",;")) && !strings.Contains(match[0], `":`) {
			return true
		}
	}
	return false
}
