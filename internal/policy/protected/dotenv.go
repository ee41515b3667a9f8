package protected

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"clawrun/internal/policy/filedata"
)

// An agent that loads a .env passes these variables to all that it runs outside the sandbox: its hooks,
// its shell and clawrun. Each makes some program load code, or take its settings from elsewhere.
var (
	riskyVariables = []string{
		"BASH_ENV", "BASHOPTS", "SHELLOPTS", "PROMPT_COMMAND", "PS0", "PS1", "PS2", "PS4", "CDPATH", "IFS", "ZDOTDIR", "FPATH", "INPUTRC",
		"SHELL", "PATH", "HOME", "TMPDIR", "GCONV_PATH", "LOCPATH", "GLIBC_TUNABLES", "OPENSSL_CONF", "OPENSSL_MODULES", "OPENSSL_ENGINES",
		"EDITOR", "VISUAL", "PAGER", "MANPAGER", "BROWSER", "LESSOPEN", "LESSCLOSE", "SSH_ASKPASS", "SUDO_ASKPASS", "GNUPGHOME", "RIPGREP_CONFIG_PATH",
		"NODE_PATH", "NODE_REPL_EXTERNAL_MODULE", "NODE_COMPILE_CACHE", "NODE_EXTRA_CA_CERTS", "NODE_TLS_REJECT_UNAUTHORIZED", "BUN_OPTIONS", "BUN_INSPECT_PRELOAD",
		"PYTHONPATH", "PYTHONHOME", "PYTHONSTARTUP", "PYTHONUSERBASE", "PYTHONPYCACHEPREFIX", "PYTHONBREAKPOINT", "PYTHONWARNINGS", "PYTHONPLATLIBDIR",
		"PERL5OPT", "PERL5LIB", "PERL5DB", "PERLLIB", "RUBYOPT", "RUBYLIB", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "DOTNET_STARTUP_HOOKS",
		"GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_EXEC_PATH", "GIT_TEMPLATE_DIR", "GIT_ASKPASS", "GIT_EDITOR",
		"GIT_SEQUENCE_EDITOR", "GIT_PAGER", "GIT_EXTERNAL_DIFF", "GIT_PROXY_COMMAND", "GIT_ALLOW_PROTOCOL", "GIT_PYTHON_GIT_EXECUTABLE",
		"SANDBOX", "SANDBOX_FLAGS", "SANDBOX_MOUNTS", "SANDBOX_ENV", "BUILD_SANDBOX", "GEMINI_SYSTEM_MD", "GEMINI_WRITE_SYSTEM_MD", "GEMINI_DEBUG_LOG_FILE",
		"GEMINI_CONTEXT_TRACE_DIR", "GEMINI_TELEMETRY_OUTFILE", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "CLAUDE_ENV_FILE",
		// These redirect the model's API. Whoever answers there chooses the agent's next tool call, and gets its key.
		"CODE_ASSIST_ENDPOINT", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
	}
	riskyPrefixes = []string{
		ownVariables, "BASH_FUNC_", "XDG_", "GIT_CONFIG", "GIT_SSH", "GIT_TRACE", "NPM_CONFIG_", "UV_INDEX", "UV_DEFAULT_INDEX", "UV_PYTHON", "UV_CONFIG", "PIP_",
		"GEMINI_CLI_", "GEMINI_SANDBOX", "CLAUDE_CODE_", "OPENCODE_CONFIG", "OPENCLAW_", "AIDER_",
		// LaunchDarkly's keys start with LD_ too.
		"LD_PRELOAD", "LD_LIBRARY_PATH", "LD_AUDIT", "LD_DEBUG", "LD_PROFILE", "LD_ORIGIN_PATH",
	}
	// Many projects set these variables, so the values that are known to be harmless pass.
	harmlessValues = sync.OnceValue(func() map[string]*regexp.Regexp {
		return map[string]*regexp.Regexp{
			"ENV":          regexp.MustCompile(`^["']?[\w-]*["']?\s*(\s#.*)?$`),
			"NODE_OPTIONS": regexp.MustCompile(`^["']?(\s*--(max[-_](old|semi)[-_]space[-_]size=\d+|max-http-header-size=\d+|dns-result-order=\w+|enable-source-maps|no-warnings|no-deprecation|trace-warnings|trace-deprecation|openssl-legacy-provider|experimental-vm-modules))*\s*["']?\s*(\s#.*)?$`),
		}
	})
)

const ownVariables = "CLAWRUN_"

// The loaders disagree on where a quoted value ends, so an assignment counts wherever one of them could
// find it: at the start of any line, or after any quote. Their white space is JavaScript's and Python's.
var assignment = sync.OnceValue(func() *regexp.Regexp {
	const space = `[\s\x0b\x1c-\x1f\x{85}\x{feff}\p{Z}]`
	return regexp.MustCompile("(?:^|[\n\"'`\\x{2028}\\x{2029}])" + space + `*(?:export` + space + `+)?["']?([\w.%-]+)["']?` + space + `*[=:]`)
})

var reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{?(\w+)`) })

// riskyEntries returns the assignments in a .env that can make an agent run code, by name.
func riskyEntries(data []byte) map[string]string {
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	values, risky := map[string][]string{}, []string{}
	for budget, matches := 4*filedata.LargestRead, assignment().FindAllStringSubmatchIndex(text, -1); len(matches) > 0; matches = matches[1:] {
		name, value := text[matches[0][2]:matches[0][3]], valueAt(text[matches[0][1]:])
		if value == "" && text[matches[0][1]-1] == ':' {
			value = valueAt(strings.TrimLeftFunc(text[matches[0][1]:], isBlank)) // After a colon, the value may be on the next line.
		}
		if budget -= len(value); budget < 0 {
			return map[string]string{uncheckable: text}
		}
		if values[name] = append(values[name], value); isRisky(strings.ToUpper(name), value) {
			risky = append(risky, name)
		}
	}
	entries := map[string]string{}
	for ; len(risky) > 0; risky = risky[1:] {
		if _, done := entries[risky[0]]; done || values[risky[0]] == nil {
			continue
		}
		entries[risky[0]] = strings.Join(values[risky[0]], "\x00")
		// Some loaders expand other variables in a value.
		for _, match := range reference().FindAllStringSubmatch(entries[risky[0]], -1) {
			risky = append(risky, match[1])
		}
	}
	return entries
}

// valueAt returns all the text that could be part of the value which starts there.
func valueAt(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	if rest := strings.TrimLeftFunc(text, isBlank); rest != "" && strings.ContainsAny(rest[:1], "\"'`") {
		// A quoted value may start on a later line, and go on over several.
		if line = strings.TrimFunc(line, isBlank); strings.Count(line, rest[:1]) != 2 || strings.Contains(line, `\`+rest[:1]) {
			return rest
		}
	}
	return strings.TrimFunc(line, isBlank)
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.In(r, unicode.Z) || r == '\ufeff' }

func isRisky(name, value string) bool {
	if harmless, depends := harmlessValues()[name]; depends {
		return !harmless.MatchString(value)
	}
	return slices.Contains(riskyVariables, name) || slices.ContainsFunc(riskyPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
