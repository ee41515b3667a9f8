package verbs

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"unicode"

	"github.com/spf13/cobra"

	"clawrun/internal/cli/shell"
	"clawrun/internal/client"
)

// colour is a parameter of the terminal's SGR escape sequence.
type colour string

const (
	plain  colour = ""
	bold   colour = "1"
	faint  colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	cyan   colour = "36"
)

// when is the value of --color.
type when string

func (w *when) String() string { return cmp.Or(string(*w), "auto") }
func (*when) Type() string     { return "when" }

func (w *when) Set(text string) error {
	if *w = when(text); text != "auto" && text != "always" && text != "never" {
		return errors.New("it is auto, always or never")
	}
	return nil
}

// forReading gives a verb the flags for colour and the pager.
func (a *app) forReading(verb *cobra.Command) {
	verb.Flags().Var(&a.colours, "color", "use colour: auto, always or never")
	verb.Flags().Lookup("color").NoOptDefVal = "always"
	verb.Flags().BoolVar(&a.noPager, "no-pager", false, "print straight to the terminal")
}

func (a *app) paint(c colour, text string) string {
	if c == plain || text == "" || !a.colourful() {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[m"
}

func (a *app) colourful() bool {
	if a.colours.String() == "auto" {
		a.colours = "never"
		if onTerminal() && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" {
			a.colours = "always"
		}
	}
	return a.colours == "always"
}

func onTerminal() bool { return client.IsTerminal(int(os.Stdout.Fd())) }

// page sends the rest of the output through the user's pager. An agent's command
// gets none, since nobody would be there to quit it.
func (a *app) page() {
	if a.noPager || a.endPager != nil || !onTerminal() || shell.InsideSandbox() || os.Getenv("TERM") == "dumb" {
		return
	}
	line, named := os.LookupEnv("CLAWRUN_PAGER")
	if !named {
		line, named = os.LookupEnv("PAGER")
	}
	if !named {
		line = "less"
	}
	words := strings.Fields(line)
	if len(words) == 0 {
		return
	}
	if _, missing := exec.LookPath(words[0]); missing != nil && !strings.ContainsAny(words[0], `=$~'"`) {
		return
	}
	pager := exec.Command("/bin/sh", "-c", line)
	pager.Stdout, pager.Stderr, pager.Env = os.Stdout, os.Stderr, append([]string{"LESS=FRX"}, os.Environ()...)
	if words[0] == "less" {
		pager.Args[2] += " -R"
	}
	input, err := pager.StdinPipe()
	if err != nil || pager.Start() != nil {
		return
	}
	signal.Ignore(syscall.SIGINT, syscall.SIGQUIT) // The pager handles these keys.
	a.out, a.endPager = bufio.NewWriter(input), func() { _, _ = input.Close(), pager.Wait() }
}

// flush ends the output. A pager that was quit early is no failure.
func (a *app) flush(err error) error {
	if err = cmp.Or(err, a.out.Flush()); a.endPager == nil {
		return err
	}
	a.endPager()
	if a.endPager, a.out = nil, bufio.NewWriter(os.Stdout); errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}

// patchView is a patch for a person to read: in colour, without the digits of binary
// files, and with escape characters shown instead of obeyed.
type patchView struct {
	*app
	rest             []byte
	inHunk, inBinary bool
	uncomments       bool // The text is all comments, whose mark is left out.
}

// outsideHeading begins the change to a path outside the workspace.
var outsideHeading = regexp.MustCompile(`^(added|modified|deleted|renamed|metadata)  `)

// showControls spells out each control character but the tab.
func showControls(line string) string {
	var shown strings.Builder
	for _, r := range line {
		switch {
		case r == '\t' || !unicode.IsControl(r):
			shown.WriteRune(r)
		case r < 0x80:
			shown.WriteString("^" + string(r^0x40))
		default:
			fmt.Fprintf(&shown, `\u%04x`, r)
		}
	}
	return shown.String()
}

func (v *patchView) Write(data []byte) (int, error) {
	for v.rest = append(v.rest, data...); ; {
		line, rest, whole := bytes.Cut(v.rest, []byte{'\n'})
		if !whole {
			return len(data), nil
		}
		v.rest = rest
		if text, c, shown := v.style(showControls(string(line))); shown {
			if _, err := io.WriteString(v.out, v.paint(c, text)+"\n"); err != nil {
				return 0, err
			}
		}
	}
}

func (v *patchView) style(line string) (text string, c colour, shown bool) {
	if text = line; v.uncomments {
		text = strings.TrimPrefix(line, "# ")
	}
	switch {
	case strings.HasPrefix(line, "# + "):
		c = green
	case strings.HasPrefix(line, "# - "):
		c = red
	case v.uncomments:
	case strings.HasPrefix(line, "diff --git "):
		v.inHunk, v.inBinary, c = false, false, bold
	case outsideHeading.MatchString(line):
		v.inHunk, c = false, bold
	case line == "GIT binary patch":
		v.inBinary = true
		return "(a binary file; in a pipe, the patch has its content)", faint, true
	case strings.HasPrefix(line, "@@"):
		v.inHunk, c = true, cyan
	case !v.inHunk:
		c = faint
	case strings.HasPrefix(line, "+"):
		c = green
	case strings.HasPrefix(line, "-"):
		c = red
	}
	return text, c, !v.inBinary
}
