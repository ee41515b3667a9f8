package unseen

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/policy/intent"
)

const (
	useJobs    = "`clawrun ps` lists the jobs that `kill` can reach; for any other process, ask the user"
	useBrowser = "`clawrun browser status`, `restart` and `close` act on the managed browser; for the user's own browser, ask the user"
)

var (
	browsers     = []string{"brave", "chrome", "chromium", "google-chrome", "firefox", "msedge", "microsoft-edge", "vivaldi", "opera"}
	patternNoise = intent.Lazily(`\.[*+]|\\b|[()^$]`)
	portInWord   = intent.Lazily(`:(\d{1,5})\b|^(\d{1,5})/tcp$`)
	number       = intent.Lazily(`\b\d{2,5}\b`)
)

// operands returns the words that are neither options nor the values of the options in valued.
func operands(argv []string, valued ...string) (words []string) {
	for i := 1; i < len(argv); i++ {
		if slices.Contains(valued, argv[i]) {
			i++
		} else if argv[i] != "" && argv[i][0] != '-' {
			words = append(words, argv[i])
		}
	}
	return words
}

// hasOption reports whether a command has a long option, or a letter among its short ones.
func hasOption(argv []string, letter, long string) bool {
	return slices.ContainsFunc(argv[1:], func(word string) bool {
		return word == long || len(word) > 1 && word[0] == '-' && word[1] != '-' && strings.Contains(word, letter)
	})
}

func isGrep(argv []string) bool { return slices.Contains([]string{"grep", "egrep", "rg"}, argv[0]) }

// grepped returns the pattern of the first grep that selects from a command's output, or "".
func grepped(rest [][]string) string {
	for _, argv := range rest {
		if !isGrep(argv) {
			break
		}
		if words := operands(argv, "-A", "-B", "-C", "-m"); len(words) == 1 && !hasOption(argv, "v", "--invert-match") {
			return words[0]
		}
	}
	return ""
}

// namesIn returns the program or script that each alternative of a pattern starts with.
func namesIn(pattern string) (names []string) {
	plain := strings.NewReplacer("[", "", "]", "", `\`, "").Replace(patternNoise().ReplaceAllString(pattern, " "))
	for alternative := range strings.SplitSeq(plain, "|") {
		if words := strings.Fields(alternative); scriptOf(words) != "" {
			names = append(names, scriptOf(words))
		} else if len(words) > 0 {
			names = append(names, path.Base(words[0]))
		}
	}
	return names
}

func (s *Search) byName(argv []string, _ [][]string, _ End) string {
	if argv[0] == "killall" || argv[0] == "pidof" {
		return s.named(operands(argv, "-s", "--signal", "-u", "--user", "-o"), false)
	}
	patterns := operands(argv, "--signal", "-u", "-U", "-g", "-G", "-P", "-s", "-t", "-d", "-F")
	return s.named(namesIn(strings.Join(patterns, "|")), hasOption(argv, "f", "--full"))
}

func (s *Search) ps(argv []string, rest [][]string, _ End) string {
	for i, option := range argv[:len(argv)-1] {
		if values := strings.Split(argv[i+1], ","); option == "-C" {
			return s.named(values, false)
		} else if option == "-p" || option == "-fp" || option == "--pid" {
			return s.numbered(values)
		}
	}
	return s.named(namesIn(grepped(rest)), true)
}

func (s *Search) kill(argv []string, _ [][]string, _ End) string {
	if slices.Contains(argv, "-l") {
		return ""
	}
	return s.numbered(operands(argv, "-s", "-n", "--signal"))
}

// named explains a search for names that only processes outside the task have.
func (s *Search) named(names []string, scripts bool) string {
	// The command may also find a process that it starts itself.
	own := append(slices.Clone(s.own), process{names: []string{path.Base(s.Program)}})
	for _, argv := range s.Commands {
		own = append(own, process{names: argv[:1], script: scriptOf(argv)})
	}
	found := ""
	for _, name := range names {
		isCalled := func(p process) bool { return p.isCalled(name, scripts) }
		if slices.ContainsFunc(own, isCalled) {
			return ""
		} else if found == "" && slices.ContainsFunc(s.foreign, isCalled) {
			found = name
		}
	}
	if found == "" {
		return ""
	}
	remedy := useJobs
	if asked := (process{names: []string{found}}); slices.ContainsFunc(browsers, func(name string) bool { return asked.isCalled(name, false) }) {
		remedy = useBrowser
	}
	return display.Word(found) + " runs outside the sandbox, where a command cannot see or signal it; " + remedy
}

// numbered explains a PID that the task does not have. One of another user's processes is more likely to be a coincidence.
func (s *Search) numbered(words []string) string {
	for _, word := range words {
		pid, _ := strconv.Atoi(word)
		inJob := slices.ContainsFunc(s.Jobs, func(job api.Job) bool {
			return slices.ContainsFunc(job.Processes, func(p api.Process) bool { return p.PID == pid })
		})
		if pid > 1 && !inJob && slices.ContainsFunc(s.foreign, func(p process) bool { return p.pid == pid && p.isUser }) {
			return fmt.Sprintf("PID %d is a process outside the sandbox, where a command cannot see or signal it; %s", pid, useJobs)
		}
	}
	return ""
}

func portsIn(argv []string, rest [][]string) []string {
	ports := number().FindAllString(grepped(rest), -1)
	for _, word := range argv[1:] {
		for _, match := range portInWord().FindAllStringSubmatch(word, -1) {
			ports = append(ports, match[1]+match[2])
		}
	}
	if argv[0] == "fuser" && slices.Contains(argv, "tcp") {
		ports = append(ports, operands(argv)...)
	}
	return ports
}

func (s *Search) byPort(argv []string, rest [][]string, end End) string {
	own := slices.Clone(end.Ports)
	for _, job := range s.Jobs {
		own = append(own, job.Ports...)
	}
	for _, word := range portsIn(argv, rest) {
		port, err := strconv.ParseUint(word, 10, 16)
		if err == nil && !slices.Contains(own, uint16(port)) && hostListens(path.Join(s.root, "proc"), uint16(port)) {
			return fmt.Sprintf("port %d belongs to a process outside the sandbox, where a command cannot see or signal it; use another port, or ask the user to stop that process", port)
		}
	}
	return ""
}
