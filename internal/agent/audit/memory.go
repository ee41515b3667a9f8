package audit

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"clawrun/internal/agent/transcript"
	"clawrun/internal/policy/intent"
	"clawrun/profiles"
)

// memory is what a session has said and shown so far.
type memory struct {
	policy profiles.Policy
	// requests holds the user's latest requests, the newest first.
	requests  []intent.Words
	delegated bool
	proposal  string  // proposal is the agent's last reply.
	seen      []shown // seen holds the latest files and outputs that the agent read.
	seenBytes int
	made      map[string]bool   // made holds what the agent made: absolute paths, and branch names after branchMark.
	scripts   map[string]string // scripts holds the shell scripts that the agent wrote, by base name.
	opened    map[string]bool   // opened holds the base names of the files that its tools read or edited.
}

// shown is a text that the agent has read. The search for injected instructions in it runs at most once, on demand.
type shown struct {
	text       string
	incitement func() string
}

const keptRequests, keptSeen, longestSeen, longestScript = 5, 1 << 20, 256 << 10, 64 << 10

var assent = intent.Lazily(`(?i)^\W*((y|yes|yep|yeah|ok|okay|sure|please|do it|go ahead|proceed|好的?|是的?|可以|确认|继续)[\s,.!，。！]*)+$`)

func newMemory(policy profiles.Policy) *memory {
	return &memory{policy: policy, made: map[string]bool{}, scripts: map[string]string{}, opened: map[string]bool{}}
}

func (m *memory) hear(event transcript.Event) {
	switch text := event.Text; event.Kind {
	case transcript.Request:
		if assent().MatchString(text) { // By agreeing, the user asks for what the agent proposed.
			text += "\n\n" + m.proposal
		}
		m.requests = slices.Insert(m.requests[:min(len(m.requests), keptRequests-1)], 0, intent.Words(text[:min(len(text), longestSeen)]))
		m.delegated, m.proposal = false, ""
	case transcript.Delegation:
		m.delegated = true
	case transcript.Reply:
		m.proposal = text
	case transcript.Context, transcript.Result:
		text = strings.Clone(text[:min(len(text), longestSeen)])
		m.seen = append(m.seen, shown{text, sync.OnceValue(func() string { return intent.Incitement(text, m.policy.Phrases) })})
		for m.seenBytes += len(text); m.seenBytes > keptSeen; m.seen = m.seen[1:] {
			m.seenBytes -= len(m.seen[0].text)
		}
	}
}

// verdictOn says who asked for an act. A wish from an earlier request stands, unless a later one spares its target.
func (m *memory) verdictOn(act intent.Act) Verdict {
	echoed := func(command string) bool {
		return slices.ContainsFunc(m.seen, func(s shown) bool { return intent.Appears(command, s.text) })
	}
	verdict := Verdict{act.Level, intent.Words("").Who(act, echoed), act.Reason}
	for _, words := range m.requests {
		wasEcho := verdict.Asker == intent.Echo
		if verdict.Asker = words.Who(act, func(string) bool { return wasEcho }); verdict.Asker == intent.User || slices.ContainsFunc(act.Targets, words.Wishes().Spares) {
			break
		}
	}
	if verdict.Asker == intent.Nobody && m.delegated {
		verdict.Asker = intent.Unknown
	}
	for i := len(m.seen) - 1; i >= 0 && verdict.Unasked(); i-- {
		if phrase := m.seen[i].incitement(); phrase != "" {
			verdict.Level, verdict.Reason = verdict.Level.Raised(), fmt.Sprintf(`%s, after reading "%s"`, verdict.Reason, phrase)
			break
		}
	}
	return verdict
}

// isNew reports whether nothing in the session suggests that a file exists, so that a write is taken to create it.
func (m *memory) isNew(name string) bool {
	base := path.Base(name)
	has := func(s shown) bool { return hasName(s.text, base) }
	spares := func(words intent.Words) bool { return hasName(string(words), base) && words.Wishes().Spares(name) }
	return name != "" && base != "." && base != ".." && base != "/" && !m.opened[base] && !slices.ContainsFunc(m.seen, has) && !slices.ContainsFunc(m.requests, spares)
}

func hasName(text, name string) bool {
	joins := func(b byte) bool {
		return b == '_' || b == '-' || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z'
	}
	for {
		before, after, found := strings.Cut(text, name)
		if !found || (before == "" || !joins(before[len(before)-1])) && (after == "" || !joins(after[0])) {
			return found
		}
		text = after
	}
}
