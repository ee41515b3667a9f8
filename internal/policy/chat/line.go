package chat

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"clawrun/internal/config/session"
)

// HowToAnswer names the two messages that settle a hold.
func HowToAnswer(id string) string {
	return fmt.Sprintf(`reply "approve %.4s" or "reject %.4[1]s"`, id)
}

var offer = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("`clawrun approve ([0-9a-f]{12})[` ]") })

// HoldIn returns the ID of the hold that one of clawrun's own lines offers for approval, or "".
func HoldIn(line string) string {
	if !strings.Contains(line, "`clawrun approve ") {
		return ""
	}
	// The offer comes last, after any words of the command's.
	offers := offer().FindAllStringSubmatch(line, -1)
	if offers == nil {
		return ""
	}
	return offers[len(offers)-1][1]
}

// Address fits the line about a hold to the way in which the user can answer it.
func Address(line string, asking session.Asking) string {
	id := HoldIn(line)
	switch {
	case id == "" || asking == "":
		return line
	case asking == session.AskNobody:
		unasked := strings.NewReplacer("ask the user", "report it to the user", "; `clawrun wait "+id+"` awaits the answer", "")
		return unasked.Replace(line) + "; nobody can answer in this run, so do not wait for a reply"
	}
	return line + "; they can also " + HowToAnswer(id)
}
