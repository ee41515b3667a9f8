package hint

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/internal/policy/bounds"
	"clawrun/sandbox/reach"
)

// Agent is all that is known of a whole agent that has ended. Its output is a conversation,
// which may mention anything, so errors there count only for a program that nobody has described.
type Agent struct {
	Failure
	Name            string
	ProfileFile     string // ProfileFile is where the user would describe it.
	Failed, Unknown bool
}

// Line returns the hint, or "".
func (a Agent) Line() string {
	a.Errors = regexp.MustCompile(`\x1b\[[0-?]*[@-~]`).ReplaceAllString(a.Errors, "")
	return strings.Join(slices.DeleteFunc([]string{a.resuming(), a.obstacle()}, func(part string) bool { return part == "" }), "; ")
}

func (a Agent) obstacle() string {
	if line := a.undescribed(); line != "" {
		return line
	}
	// Agents try the desktop's sockets and do well without them.
	a.Denials = slices.DeleteFunc(slices.Clone(a.Denials), func(d reach.Denial) bool {
		isSocket := d.Kind == reach.DeniedSocket || d.Kind == reach.DeniedAbstract
		return !a.Failed && d.Kind != reach.DeniedDomain || isSocket && !strings.Contains(a.Errors, d.Target)
	})
	line := a.denial()
	if others := a.domainsBesides(line); len(others) > 0 {
		line += "; also blocked: " + strings.Join(others, ", ")
	}
	return line
}

// resuming follows an agent's last words on how to resume it, since that command would start it outside.
func (a Agent) resuming() string {
	const lastLines = 6
	if a.Unknown {
		return ""
	}
	lines := strings.Split(strings.TrimSpace(a.Errors), "\n")
	offer := regexp.MustCompile(`(^|\s)` + regexp.QuoteMeta(a.Name) + ` (\S+ )*(resume|--resume) \S`)
	if !slices.ContainsFunc(lines[max(0, len(lines)-lastLines):], offer.MatchString) {
		return ""
	}
	return "to resume inside the sandbox, put `clawrun agent` and its flags before that command"
}

// domainsBesides returns a few of the blocked domains that a line does not name, without their search domains.
func (a Agent) domainsBesides(line string) (names []string) {
	const most = 5
	for _, denial := range a.Denials {
		isLonger := func(other reach.Denial) bool { return strings.HasPrefix(denial.Target, other.Target+".") }
		if denial.Kind == reach.DeniedDomain && len(names) < most && !strings.Contains(line, " "+denial.Target+",") && !slices.ContainsFunc(a.Denials, isLonger) {
			names = append(names, denial.Target)
		}
	}
	return names
}

// undescribed explains the failure of an unknown program that missed its own files or its key.
func (a Agent) undescribed() string {
	if !a.Failed || !a.Unknown {
		return ""
	}
	table := a.Name
	if !regexp.MustCompile(`^[\w-]+$`).MatchString(table) {
		table = strconv.Quote(table)
	}
	describe := func(missed, key, value string) string {
		if bounds.Removes(a.Bounds, value) || key == "state" && bounds.Withholds(a.Bounds, a.Home+strings.TrimPrefix(value, "~")) {
			return fmt.Sprintf("%s %s; %s", display.Word(a.Name), missed, bounds.Says(a.Bounds, "withholds that"))
		}
		return fmt.Sprintf("%s %s; if that is its own, add [agents.%s] with %s = [%q] to the profile %s", display.Word(a.Name), missed, table, key, value, a.ProfileFile)
	}
	lines := strings.Split(a.Errors, "\n")
	for _, line := range slices.Backward(lines[max(0, len(lines)-20):]) {
		readOnly := regexp.MustCompile(`(?i)read-only file system|erofs`).MatchString(line)
		for _, found := range a.mentioned(line) {
			if own := a.ownPlace(found.Path, strings.Contains(line, "mkdir")); own != "" && (readOnly || found.Missing == "" && a.Hides(found.Path)) {
				return describe("could not use "+display.Word(found.Path), "state", own)
			}
		}
	}
	for _, name := range a.Removed {
		if strings.Contains(a.Errors, name) {
			return describe("did not get the variable "+name, "secrets", name)
		}
	}
	return ""
}

// ownPlace returns the entry of the home directory, or of an XDG directory, that holds a path. It is "" for other paths and for the user's keys.
func (a Agent) ownPlace(name string, isDirectory bool) string {
	rest, inHome := strings.CutPrefix(name, resolved(a.Home)+"/")
	parts := regexp.MustCompile(`^((?:\.config/|\.local/share/|\.local/state/)?\.?[^/]+)(/?)`).FindStringSubmatch(rest)
	if !inHome || parts == nil || rest[0] != '.' || safefs.WithinAny(name, slices.Concat(a.Roots, a.Sealed)) ||
		slices.Contains([]string{".config", ".local"}, parts[1]) || a.Hides(name) && !strings.Contains(parts[1], a.Name) ||
		a.user().WayOut(api.Grant{Kind: api.GrantPath, Value: resolved(a.Home) + "/" + parts[1], Writable: true}) != "" {
		return ""
	}
	if isDirectory {
		parts[2] = "/"
	}
	return "~/" + parts[1] + parts[2]
}
