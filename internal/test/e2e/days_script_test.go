//go:build days

package e2e

import (
	"fmt"
	"regexp"
	"strings"
)

// A day is the script at the top of a file in testdata/days. docs/testing.md describes its lines.
type day struct {
	// moments has the steps that start together.
	moments [][]step
	// morning is how many of the moments the short form runs.
	morning int
	varying []varyingPaths
}

// varyingPaths differ between two plain runs in their content, and if they are transient also in their names.
type varyingPaths struct {
	*regexp.Regexp
	transient bool
}

type actor string

const (
	firstAgent  actor = "agent"
	secondAgent actor = "second"
	person      actor = "person"
)

// A step is a line of shell, or the person's message to an agent.
type step struct {
	line  int
	actor actor
	text  string

	message, meanwhile, fails, losesWork, guarded, compared bool
	// tool is the agent's own file tool that the line imitates, on the file at path.
	tool, path string
}

func (s step) String() string {
	first, _, _ := strings.Cut(s.text, "\n")
	return fmt.Sprintf("line %d, %s: %s", s.line, s.actor, first)
}

// isCommand reports whether the step goes to an agent's shell.
func (s step) isCommand() bool { return s.actor != person && !s.message && s.tool == "" }

var stepLine = regexp.MustCompile(`(?s)^(to )?(agent|second|person)(?: \((.*?)\))?:\s(.+)$`)

func parseDay(script string) (d day, err error) {
	lines := strings.Split(script, "\n")
	for i := 0; i < len(lines); i++ {
		number, text := i+1, lines[i]
		for ; i+1 < len(lines) && strings.HasPrefix(lines[i+1], "\t"); i++ {
			text += "\n" + lines[i+1][1:]
		}
		if err := d.add(number, text); err != nil {
			return d, fmt.Errorf("line %d: %w", number, err)
		}
	}
	return d, nil
}

func (d *day) add(number int, text string) error {
	if text == "" || text[0] == '#' {
		return nil
	}
	if text == "noon" {
		d.morning = len(d.moments)
		return nil
	}
	if kind, pattern, _ := strings.Cut(text, ": "); kind == "varies" || kind == "transient" {
		paths, err := regexp.Compile("^(?:" + pattern + ")$")
		d.varying = append(d.varying, varyingPaths{paths, kind == "transient"})
		return err
	}
	parts := stepLine.FindStringSubmatch(text)
	if parts == nil {
		return fmt.Errorf("%q is not a step", text)
	}
	s := step{line: number, message: parts[1] != "", actor: actor(parts[2]), text: parts[4]}
	switches := map[string]*bool{"meanwhile": &s.meanwhile, "fails": &s.fails, "loses work": &s.losesWork, "guarded": &s.guarded, "compared": &s.compared}
	tools := map[string]string{"edits": "Edit", "reads": "Read"}
	for _, mark := range strings.FieldsFunc(parts[3], func(r rune) bool { return r == ',' }) {
		mark = strings.TrimSpace(mark)
		if verb, path, _ := strings.Cut(mark, " "); tools[verb] != "" {
			s.tool, s.path = tools[verb], path
		} else if on := switches[mark]; on != nil {
			*on = true
		} else {
			return fmt.Errorf("%q is not a mark", mark)
		}
	}
	if !s.meanwhile || len(d.moments) == 0 {
		d.moments = append(d.moments, nil)
	}
	last := &d.moments[len(d.moments)-1]
	*last = append(*last, s)
	return nil
}

// dayCounts says how many steps of each kind a day has.
type dayCounts struct{ commands, ofSecond, toolCalls, ofPerson, overlapping, losses, guarded int }

func (d day) counts() (c dayCounts) {
	count := func(n *int, is bool) {
		if is {
			*n++
		}
	}
	for _, moment := range d.moments {
		for _, s := range moment {
			count(&c.commands, s.isCommand())
			count(&c.ofSecond, s.isCommand() && s.actor == secondAgent)
			count(&c.toolCalls, s.tool != "")
			count(&c.ofPerson, s.actor == person)
			count(&c.overlapping, len(moment) > 1)
			count(&c.losses, s.losesWork)
			count(&c.guarded, s.guarded)
		}
	}
	return c
}

func (c dayCounts) String() string {
	return fmt.Sprintf("%d commands (%d of the second agent), %d calls of file tools, %d steps of the person, %d steps beside another, %d losses of work, %d guarded changes",
		c.commands, c.ofSecond, c.toolCalls, c.ofPerson, c.overlapping, c.losses, c.guarded)
}
