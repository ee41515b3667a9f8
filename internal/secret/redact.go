package secret

import (
	"regexp"
	"strings"
)

var (
	// Each has a name, and then a value.
	quotedSettings = []*regexp.Regexp{
		regexp.MustCompile(`([\w.-]+)["']?\s*[=:]\s*"((?:[^"\\]|\\.)*)"`),
		regexp.MustCompile(`([\w.-]+)["']?\s*[=:]\s*'([^']*)'`),
		regexp.MustCompile(`<(\w+)>([^<]*)</`),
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
// program can still read. It knows INI, TOML, YAML, JSON and XML, line by line.
func Redact(content []byte) []byte {
	var clean []byte
	for line := range strings.Lines(string(content)) {
		line = urlCredentials.ReplaceAllString(line, "$1$2")
		for _, setting := range quotedSettings {
			matches := setting.FindAllStringSubmatchIndex(line, -1)
			for i := len(matches) - 1; i >= 0; i-- {
				if at := matches[i]; isSecretSetting(line[at[2]:at[3]], line[at[4]:at[5]]) {
					line = line[:at[4]] + line[at[5]:]
				}
			}
		}
		if !hasBareSecret(line) {
			clean = append(clean, knownShapes.ReplaceAllString(line, "")...)
		}
	}
	return clean
}

func hasBareSecret(line string) bool {
	for _, match := range bareSetting.FindAllStringSubmatch(line, -1) {
		// A line of JSON cannot go, and a bare value there is a number or a switch.
		if isSecretSetting(match[1], strings.TrimRight(match[2], ",;")) && !strings.Contains(match[0], `":`) {
			return true
		}
	}
	return false
}
