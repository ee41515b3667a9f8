package syncer

import (
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"clawrun/internal/api"
)

const (
	userPattern = `[\pL\pN_][\pL\pN_.+-]*`
	hostPattern = `\[[0-9a-f:.]+\]|[\pL\pN_](?:[\pL\pN_.-]*[\pL\pN])?`
	// Most other top-level domains are also the extensions of files.
	domains = `com|org|net|edu|gov|mil|int|io|dev|ai|co|eu|us|uk|de|fr|nl|ch|se|jp|cn|ru|br|au|ca|cloud|local|internal|intranet|corp|lan|home|example`
)

// shapes finds the names that their place in a text gives away. Each is in a group that is named for its kind.
var shapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)` + strings.Join([]string{
		`file://`,
		`://(?:(?P<user>[^\s/@'"]+)@)?(?P<host>` + hostPattern + `)`,
		`(?P<user>` + userPattern + `)(?:@|%40)(?P<host>\[[0-9a-f:.]+\]|\d+(?:\.\d+){3}|[\pL\pN][\pL\pN.-]*\.\pL{2,}|\pL(?:[\pL\pN_-]*[\pL\pN])?)`,
		`(?:/|%2F)(?:home|Users)(?:/|%2F)(?P<user>` + userPattern + `(?:@(?:` + hostPattern + `))?)`,
		`(?:^|[\s'"=:])~(?P<user>\pL[\pL\pN_.-]*)`,
		`\b(?P<address>\d{1,3}(?:\.\d{1,3}){3})\b`,
		`(?P<address>\b(?:[0-9a-f]{1,4}:){1,7}(?::|[0-9a-f]{1,4})(?::?[0-9a-f]{1,4}){0,6}\b)`,
		`(?P<domain>(?:[a-z0-9][a-z0-9-]*\.)+(?:` + domains + `)\b(?:\.[a-z]{2}\b)?)`,
	}, "|"))
})

// replacerFor returns the function that gives pseudonyms to the names in an operation's texts.
func (p *pseudonyms) replacerFor(op api.Operation) func(string) string {
	known := maps.Clone(p.known)
	contacts := slices.Clone(op.Connections)
	for _, request := range op.Requests {
		contacts = append(contacts, request.Host, request.Host+":0")
	}
	for _, contact := range contacts {
		if host, _, err := net.SplitHostPort(contact); err == nil && !api.IsEngine(contact) && !strings.HasPrefix(contact, "/") {
			p.learnHost(known, host)
		}
	}
	// An account without a name goes by its number, which is no name in a text.
	if strings.Trim(op.User, "0123456789") != "" {
		learn(known, op.User, p.person(op.User))
	}
	r := replacer{p, known, longestFirst(slices.Collect(maps.Keys(known)))}
	return r.replace
}

type replacer struct {
	*pseudonyms
	known map[string]string
	names []string
}

// span is a part of a text, and what it becomes.
type span struct {
	start, end int
	pseudonym  string
}

// replace works in one pass, so that no pseudonym is taken for a name. Of two names that overlap, the first and longer one counts.
func (r replacer) replace(s string) string {
	spans := append(r.knownIn(s), r.shapedIn(s)...)
	slices.SortStableFunc(spans, func(a, b span) int {
		if a.start != b.start {
			return a.start - b.start
		}
		return b.end - a.end
	})
	var out strings.Builder
	done := 0
	for _, found := range spans {
		if found.end > done {
			out.WriteString(s[done:max(done, found.start)])
			out.WriteString(found.pseudonym)
			done = found.end
		}
	}
	return out.String() + s[done:]
}

func (r replacer) shapedIn(s string) (spans []span) {
	kinds := shapes().SubexpNames()
	for _, match := range shapes().FindAllStringSubmatchIndex(s, -1) {
		for group, kind := range kinds {
			start, end := match[2*group], match[2*group+1]
			if kind == "" || start < 0 {
				continue
			}
			name := s[start:end]
			_, notAddress := netip.ParseAddr(name)
			switch {
			case kind == "user":
				spans = append(spans, span{start, end, r.person(name)})
			case kind == "address" && notAddress != nil, kind == "domain" && strings.HasPrefix(s[max(0, start-1):], ".env."):
			default:
				spans = append(spans, span{start, end, r.host(name)})
			}
		}
	}
	return spans
}

func (r replacer) knownIn(s string) (spans []span) {
	// A shorter name is too often a part of another word.
	const longEnough = 5
	for _, name := range r.names {
		for start := 0; start+len(name) <= len(s); start++ {
			end := start + len(name)
			if !strings.EqualFold(s[start:end], name) {
				continue
			}
			if isPath := name[0] == '/'; !isPath && len(name) >= longEnough || (isPath || startsWord(s[:start])) && endsWord(s[end:]) {
				spans = append(spans, span{start, end, r.known[name]})
			}
		}
	}
	return spans
}

// startsWord reports whether a word starts after a text. It does so after an escape or a short option too, as in %20bob and -ubob.
func startsWord(before string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	n := len(before)
	return !unicode.IsLetter(last) || n >= 3 && before[n-3] == '%' || n >= 2 && (before[n-2] == '\\' || before[n-2] == '-' && (n == 2 || before[n-3] == ' '))
}

func endsWord(after string) bool {
	next, _ := utf8.DecodeRuneInString(after)
	return !unicode.IsLetter(next)
}
