// Package timeline writes a run or a transcript as one HTML page that needs nothing else.
package timeline

import (
	"crypto/sha256"
	_ "embed" // The page's parts are embedded.
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"clawrun/internal/agent/audit"
	"clawrun/internal/api"
	"clawrun/internal/base/display"
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// These limits keep a page small enough to open.
const mostSteps, longestText, longestDiff, allDiffs = 2000, 4 << 10, 32 << 10, 4 << 20

// Page is what is shown. Its texts are untrusted.
type Page struct {
	Title, Place string
	Actions      []action
	Notes        []string
	Turns        []turn
}

type turn struct {
	Time                    time.Time
	Speaker, Request, Reply string
	Warnings                []string
	Steps                   []step
}

type step struct {
	Time                                       time.Time
	ID, Command, Status, Summary               string
	Verdict, Risk, Asker                       string
	Reasons, Requests                          []string
	Diff, Output                               string
	Actions                                    []action
	Risky, Flagged, Failed, Changed, Truncated bool
	// Supervised marks a supervisor's step, which is no command.
	Supervised bool
	Checks     []api.CheckResult
}

// action is a command line that the page offers for copying.
type action struct{ Label, Command string }

type filter struct {
	Class, Label string
	Count        int
}

// filters counts the steps of each class.
func (p Page) filters() []filter {
	filters := []filter{{"step", "All", 0}, {"flagged", "Flagged", 0}, {"risky", "Risky", 0}, {"changed", "Changed files", 0}, {"failed", "Failed", 0}}
	for _, t := range p.Turns {
		for _, s := range t.Steps {
			for i, has := range []bool{true, s.Flagged, s.Risky, s.Changed, s.Failed} {
				if has {
					filters[i].Count++
				}
			}
		}
	}
	return filters
}

// patches counts the bytes of the diffs on a page, to keep them within the page's limit.
type patches struct{ used int }

func (p *patches) room() int { return max(0, min(longestDiff, allDiffs-p.used)) }

func (p *patches) attach(s *step, patch string) {
	if s.Truncated = len(patch) > p.room(); p.room() > 0 {
		s.Diff = audit.Excerpt(patch, p.room())
		p.used += len(s.Diff)
	}
}

// visible escapes invisible characters and those that reverse the text's direction. It keeps newlines and tabs.
func visible(text string) string {
	var shown strings.Builder
	for {
		at := strings.IndexAny(text, "\n\t")
		if at < 0 {
			return shown.String() + display.Harmless(text)
		}
		shown.WriteString(display.Harmless(text[:at]) + text[at:at+1])
		text = text[at+1:]
	}
}

type diffLine struct{ Class, Text string }

func diffLines(patch string) (lines []diffLine) {
	for line := range strings.SplitSeq(visible(strings.TrimSuffix(patch, "\n")), "\n") {
		class := "same"
		for _, kind := range []diffLine{{"add", "+"}, {"del", "-"}, {"hunk", "@@"}, {"file", "diff "}, {"file", "*** "}, {"meta", "+++ "}, {"meta", "--- "}} {
			if strings.HasPrefix(line, kind.Text) {
				class = kind.Class
			}
		}
		lines = append(lines, diffLine{class, line})
	}
	return lines
}

// Write writes the page. Its Content Security Policy allows only the page's own style and script, by their hashes.
func (p Page) Write(out io.Writer) error {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	page, err := template.New("").Funcs(template.FuncMap{
		"text":    func(text string) string { return visible(audit.Excerpt(text, longestText)) },
		"filters": p.filters,
		"lines":   diffLines,
		"style":   func() template.CSS { return template.CSS(style) },
		"script":  func() template.JS { return template.JS(script) },
		"policy": func() string {
			return fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'", hash(style), hash(script))
		},
	}).Parse(layout)
	if err != nil {
		return err
	}
	return page.Execute(out, p)
}
