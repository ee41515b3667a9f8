package dotenv

import (
	"slices"
	"strconv"
	"strings"
)

// Rules says which values are secrets, and what is shown in their place.
type Rules struct {
	IsSecret      func(name, value string) bool
	Placeholder   func(name, value string) string
	IsPlaceholder func(value string) bool
	// HasPlaceholder reports whether there is one anywhere in a text.
	HasPlaceholder func(text string) bool
	// IsLogin, if set, tells the credentials that commands may have. getenv reads the file's other variables.
	IsLogin func(name, value string, getenv func(string) string) bool
	// Known, if set, is a version of the file that commands can read anyway. Its secrets are shown as they are.
	Known []byte
}

const mostSecrets = 2000

// unreadable is shown for a file whose secrets cannot be found.
const unreadable = "# clawrun does not show this file: it is over 256 KiB, has over 2000 secrets, or is not UTF-8 text.\n"

// secret is a part of a file that commands do not see.
type secret struct {
	span
	name string
	// quote is set if the secret is all that is between two quotes.
	quote       string
	whole       bool // The secret is a whole value.
	active      bool // The secret is in an assignment that is not commented out.
	placeholder string
}

// Show returns a file with a placeholder for each secret. All other bytes stay.
func (r Rules) Show(content []byte) []byte {
	secrets, readable := r.secrets(content)
	if !readable {
		return []byte(unreadable)
	}
	shown, at := make([]byte, 0, len(content)), 0
	for _, s := range secrets {
		shown, at = append(append(shown, content[at:s.start]...), s.placeholder...), s.end
	}
	return append(shown, content[at:]...)
}

// secrets returns a file's secrets in order.
func (r Rules) secrets(content []byte) (found []secret, readable bool) {
	if !isReadable(content) {
		return nil, false
	}
	text, known := string(content), map[Variable]bool{}
	if isReadable(r.Known) {
		for _, s := range r.find(string(r.Known)) {
			known[Variable{s.name, string(r.Known[s.start:s.end])}] = true
		}
	}
	found = slices.DeleteFunc(r.find(text), func(s secret) bool { return known[Variable{s.name, s.of(text)}] })
	if len(found) > mostSecrets {
		return nil, false
	}
	// The value that counts gets the placeholder that the environment has. Each other value of the name needs its own.
	counts, others := map[string]int{}, map[string]int{}
	for i, s := range found {
		if earlier, seen := counts[s.name]; s.active || !seen || !found[earlier].active {
			counts[s.name] = i
		}
	}
	for i, s := range found {
		name := s.name
		if counts[name] != i {
			others[name]++
			name += "#" + strconv.Itoa(others[name])
		}
		found[i].placeholder = r.Placeholder(name, s.of(text))
	}
	return found, true
}

// search is the state of looking for secrets in one text.
type search struct {
	Rules
	text   string
	values map[string]string
	logins map[string]bool // A login refers to these variables for its password.
	found  []secret
}

func (r Rules) find(text string) []secret {
	lines := split(text, span{0, len(text)}, true)
	s := search{Rules: r, text: text, values: map[string]string{}, logins: map[string]bool{}}
	for _, variable := range variables(text, lines) {
		s.values[variable.Name] = variable.Value
	}
	for name, value := range s.values {
		if login := patterns().login.FindStringSubmatch(value); login != nil && strings.HasPrefix(login[1], "$") && s.isLogin(name, value) {
			password := strings.Trim(login[1], "${}")
			s.logins[password] = strings.Contains(strings.ToUpper(password), "PASS")
		}
	}
	for _, l := range lines {
		s.inLine(l)
	}
	return s.found
}

func (s *search) isLogin(name, value string) bool {
	const longest = 2048
	if s.IsLogin == nil || len(value) > longest {
		return false
	}
	expanded := patterns().reference.ReplaceAllStringFunc(value, func(reference string) string {
		if value, set := s.values[strings.Trim(reference, "${}")]; set && len(value) <= longest {
			return value
		}
		return reference
	})
	return s.IsLogin(name, expanded, func(name string) string { return s.values[name] })
}

// add notes a secret, unless it stands for one that is elsewhere.
func (s *search) add(found secret) {
	value := found.of(s.text)
	name, isBare := strings.CutPrefix(value, "$")
	if _, set := s.values[name]; value != "" && (!isBare || !set) && !patterns().onlyReference.MatchString(value) && !s.IsPlaceholder(value) {
		s.found = append(s.found, found)
	}
}

func (s *search) inLine(l line) {
	if l.name == "" {
		s.inText(l.span, "")
		return
	}
	value, end := l.value.of(s.text), l.value.end+len(l.quote)
	switch isSecret := s.IsSecret(l.name, value); {
	case s.logins[l.name] && !l.commented, s.isLogin(l.name, value):
	case isSecret && s.inURL(l):
	case isSecret:
		s.add(secret{span: l.value, name: l.name, quote: l.quote, whole: true, active: !l.commented})
	case strings.ContainsAny(value, "\r\n"):
		// Loaders disagree on where a quoted value ends, so its lines may be assignments to some.
		for _, inner := range split(s.text, l.value, false) {
			s.inLine(inner)
		}
	default:
		s.inText(l.value, l.name)
	}
	s.inText(span{end, l.end}, "")
}

// inURL notes the passwords of a URL, and reports whether that leaves no secret in it.
func (s *search) inURL(l line) bool {
	p, value := patterns(), l.value.of(s.text)
	logins := p.login.FindAllStringSubmatchIndex(value, -1)
	if logins == nil || !p.url.MatchString(value) || strings.ContainsAny(value, " \r\n") {
		return false
	}
	rest := search{Rules: s.Rules, text: p.login.ReplaceAllString(value, "/")}
	if rest.inText(span{0, len(rest.text)}, l.name); rest.found != nil {
		return false
	}
	for _, at := range logins {
		s.add(secret{span: span{l.value.start + max(at[2], at[4]), l.value.start + max(at[3], at[5])}, name: l.name, active: !l.commented})
	}
	return true
}

// inText finds the secrets in a comment, or in a value that is not one as a whole.
func (s *search) inText(part span, name string) {
	p, from := patterns(), part.start
	words := func(to int) {
		for _, at := range p.word.FindAllStringIndex(s.text[from:to], -1) {
			if word := (span{from + at[0], from + at[1]}); s.IsSecret("", word.of(s.text)) {
				s.add(secret{span: word, name: name})
			}
		}
	}
	for _, at := range p.setting.FindAllStringSubmatchIndex(part.of(s.text), -1) {
		value := span{part.start + max(at[4], at[6], at[8]), part.start + max(at[5], at[7], at[9])}
		if s.IsSecret(s.text[part.start+at[2]:part.start+at[3]], value.of(s.text)) {
			words(value.start)
			s.add(secret{span: value, name: name})
			from = value.end
		}
	}
	words(part.end)
}
