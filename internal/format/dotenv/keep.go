package dotenv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

var errUnreadable = errors.New("it is over 256 KiB, has over 2000 secrets, or is not UTF-8 text, so its secrets cannot be kept; have the user edit it outside clawrun")

func misplaced(name string) error {
	return fmt.Errorf("a placeholder would replace the real value of %s, which returns only to its whole placeholder under the same name; to rename it, have the user edit the file outside clawrun",
		cmp.Or(name, "a secret in a comment"))
}

// use is a place in an edited file that has a secret's placeholder.
type use struct {
	span
	secret secret
}

// Keep returns an edit of Show(original) with the real values back. A value returns only under its own name, and
// where Show hides it again. Elsewhere its placeholder stays, and Keep fails if that would cost the real value.
func (r Rules) Keep(original, edited []byte) ([]byte, error) {
	if bytes.Equal(edited, r.Show(original)) {
		return original, nil
	}
	secrets, readable := r.secrets(original)
	text := string(edited)
	switch {
	case !readable:
		return nil, errUnreadable
	case len(secrets) == 0 || !r.HasPlaceholder(strings.ReplaceAll(text, "\x00", "")):
		return edited, nil
	case !isReadable(edited):
		return nil, errUnreadable
	}
	all := usesIn(text, secrets)
	if len(all) > mostSecrets {
		return nil, errUnreadable
	}
	// Leaving one value out can change how the rest is read, so the result is checked again.
	kept, hidden := r.restore(string(original), text, all)
	if len(hidden) < len(all) {
		tried := hidden
		if kept, hidden = r.restore(string(original), text, tried); len(hidden) < len(tried) {
			return nil, misplaced(tried[0].secret.name)
		}
	}
	restored := map[string]bool{}
	for _, u := range hidden {
		restored[u.secret.placeholder] = true
	}
	for _, u := range all {
		if !restored[u.secret.placeholder] {
			return nil, misplaced(u.secret.name)
		}
	}
	before, after := Parse(original), Parse(kept)
	for _, s := range secrets {
		if s.active && r.HasPlaceholder(Lookup(after, s.name)) && !r.HasPlaceholder(Lookup(before, s.name)) {
			return nil, misplaced(s.name)
		}
	}
	return kept, nil
}

func usesIn(text string, secrets []secret) (uses []use) {
	for _, s := range secrets {
		for at := 0; ; {
			distance := strings.Index(text[at:], s.placeholder)
			if distance < 0 {
				break
			}
			at += distance + len(s.placeholder)
			uses = append(uses, use{span{at - len(s.placeholder), at}, s})
		}
	}
	slices.SortFunc(uses, func(a, b use) int { return a.start - b.start })
	return uses
}

// restore puts the real values at the uses, and returns those of them that Show would hide.
func (r Rules) restore(original, edited string, uses []use) (kept []byte, hidden []use) {
	quotes := map[span]string{}
	for _, l := range split(edited, span{0, len(edited)}, true) {
		quotes[l.value] = l.quote
	}
	places, at := make([]span, len(uses)), 0
	for i, u := range uses {
		value, replaced, quote := u.secret.of(original), u.span, ""
		// A value that means something else in other quotes gets its own back.
		if now, isValue := quotes[u.span]; isValue && u.secret.whole && now != u.secret.quote && strings.ContainsAny(value, " \t\r\n#$\\\"'`") {
			replaced, quote = span{u.start - len(now), u.end + len(now)}, u.secret.quote
		}
		if replaced.start < at || len(kept) > Largest {
			return nil, nil
		}
		kept = append(append(kept, edited[at:replaced.start]...), quote...)
		places[i] = span{len(kept), len(kept) + len(value)}
		kept, at = append(append(kept, value...), quote...), replaced.end
	}
	kept = append(kept, edited[at:]...)
	names := map[span]string{}
	secrets, _ := r.secrets(kept)
	for _, s := range secrets {
		names[s.span] = s.name
	}
	for i, u := range uses {
		if name, isHidden := names[places[i]]; isHidden && name == u.secret.name {
			hidden = append(hidden, u)
		}
	}
	return kept, hidden
}

// Loses reports whether a secret that is assigned in one version of a file is nowhere in the next.
func (r Rules) Loses(before, after []byte) bool {
	secrets, _ := r.secrets(before)
	return slices.ContainsFunc(secrets, func(s secret) bool { return s.active && !bytes.Contains(after, before[s.start:s.end]) })
}
