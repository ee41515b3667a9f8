// Package chat reads a message to an agent as the user's answer to a hold, and decides which holds it settles.
package chat

import (
	"regexp"
	"strings"
	"sync"

	"clawrun/internal/config/session"
)

// Answer is a message that does nothing but approve or reject.
type Answer struct {
	Approves bool
	// IDs has the prefixes that it names. A bare yes or no names none.
	IDs    []string
	Reason string
}

const (
	id    = "(?:[0-9a-f]{4,12}|`[0-9a-f]{4,12}`)"
	ids   = `(` + id + `(?:(?:[ ,，、]+|,? and | ?和 ?)` + id + `)*)`
	pause = `[ ,.!，。！]*`
	yes   = `yes|yep|yeah|y|ok|okay|sure|go ahead|do it|approved?|approve it|好|好的|是|是的|可以|行|同意|批准|确认`
	no    = `no|nope|n|reject|rejected|reject it|deny|don['’]t|不|不要|不行|不可以|不同意|不批准|否|拒绝`
	// These words may stand around an answer without changing it.
	polite = `please|thanks|thank you|请|吧|谢谢`
	ending = `(?:` + pause + `(?:` + polite + `))*` + pause + `$`
	reason = `(?:(?:[ ,，]*(?:because\b|since\b|因为|原因是?|理由是?)[ :：]*|[:：] *)(.+)$|` + ending + `)`
)

type form struct {
	approves bool
	pattern  *regexp.Regexp
}

// forms match whole messages, so a word that is negated, quoted, questioned or part of a request fits none.
var forms = sync.OnceValue(func() []form {
	of := func(approves bool, pattern string) form { return form{approves, regexp.MustCompile(`(?i)^` + pattern)} }
	opening := func(words string) string { return `(?:(?:` + words + `|please|请)` + pause + `)*` }
	bare := func(words string) string {
		return `(?:please |请)?(?:` + words + `)(?:[ ,.!，。！]+(?:` + words + `)){0,2}`
	}
	return []form{
		of(true, opening(`yes|ok|okay|好的?|是的`)+`(?:(?:i |clawrun )?approve |我?(?:批准|同意) ?)`+ids+ending),
		of(false, opening(`no`)+`(?:(?:i |clawrun )?(?:reject|deny) |我?(?:拒绝|驳回|不批准|不同意) ?)`+ids+reason),
		of(true, bare(yes)+ending),
		of(false, bare(no)+`()`+reason),
	}
})

// Parse returns the answer that a message is, if it is one.
func Parse(message string) (answer Answer, is bool) {
	const longest = 2000
	message = strings.Join(strings.Fields(strings.TrimPrefix(message, "\ufeff")), " ")
	if len(message) > longest {
		return answer, false
	}
	for _, form := range forms() {
		parts := form.pattern.FindStringSubmatch(message)
		if parts == nil {
			continue
		}
		parts = append(parts, "", "")
		return Answer{Approves: form.approves, IDs: prefix().FindAllString(strings.ToLower(parts[1]), -1), Reason: parts[2]}, true
	}
	return answer, false
}

// Words returns what the user has asked for after a prompt, which holds a message. An answer asks for
// nothing, though its reason may name the very act that it rejects, so the earlier request stays in force.
func Words(prompt, message, earlier string) string {
	if answer, is := Parse(message); is && len(answer.IDs) > 0 && earlier != "" {
		return session.WithoutOverride(earlier)
	}
	return session.Words(prompt, earlier)
}

var prefix = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[0-9a-f]{4,12}`) })
