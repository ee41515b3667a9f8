package client

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/docker/go-units"
	"golang.org/x/term"

	"clawrun/internal/api"
)

// statusLine shows the progress of long work on a terminal, and erases it afterwards.
type statusLine struct {
	since time.Time
	shown bool
	off   bool
}

func (s *statusLine) show(progress api.Progress) {
	width, _, err := term.GetSize(2)
	if s.off || err != nil || !inForegroundOf(2) || os.Getenv("TERM") == "dumb" {
		return
	}
	if s.since.IsZero() {
		s.since = time.Now().Add(-time.Second)
	}
	line := "clawrun: " + cmp.Or(progress.Step, "working")
	if progress.Total > 0 {
		const cells = 20
		full := int(cells * progress.Done / progress.Total)
		line += fmt.Sprintf(" [%s%s] %d%% of %s", strings.Repeat("#", full), strings.Repeat("-", cells-full),
			100*progress.Done/progress.Total, units.BytesSize(float64(progress.Total)))
	}
	line += fmt.Sprintf(", %v", time.Since(s.since).Truncate(time.Second))
	fmt.Fprint(os.Stderr, "\r"+line[:min(len(line), cmp.Or(width, 80)-1)]+"\x1b[K")
	s.shown = true
}

func (s *statusLine) clear() {
	if s.shown {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	s.shown = false
}
