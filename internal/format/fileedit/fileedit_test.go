package fileedit

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func replacing(replacements ...Replacement) Change {
	return Change{Action: Replace, Replacements: replacements}
}

func patching(body string) Change {
	return ParsePatch("*** Begin Patch\n*** Update File: f\n" + body + "\n*** End Patch\n")[0]
}

func TestApply(t *testing.T) {
	for name, c := range map[string]struct {
		change                 Change
		before, after, refusal string
	}{
		"once":        {change: replacing(Replacement{Old: "a\nb", New: "$&\nc"}), before: "a\nb\n", after: "$&\nc\n"},
		"all":         {change: replacing(Replacement{Old: "a", New: "aa", All: true}), before: "a\na\n", after: "aa\naa\n"},
		"swap":        {change: replacing(Replacement{Old: "b", New: "a"}, Replacement{Old: "a", New: "b"}), before: "a\nb\n", after: "b\na\n"},
		"twice":       {change: replacing(Replacement{Old: "a"}), before: "a\na\n", refusal: "2 times"},
		"absent":      {change: replacing(Replacement{Old: "A"}), before: "a\n", refusal: "not there"},
		"overlap":     {change: replacing(Replacement{Old: "ab"}, Replacement{Old: "bc"}), before: "abc\n", refusal: "overlap"},
		"not empty":   {change: replacing(Replacement{New: "b"}), before: "a\n", refusal: "is empty"},
		"anchor":      {change: patching("@@ b\n-a\n+c"), before: "a\nb\na\n", after: "a\nb\nc\n"},
		"two hunks":   {change: patching("-a\n+1\n@@\n-a\n+2"), before: "a\na\n", after: "1\n2\n"},
		"at the end":  {change: patching("@@\n-a\n*** End of File"), before: "a\nb\na\n", after: "a\nb\n"},
		"append":      {change: patching("@@\n+b"), before: "a\n", after: "a\nb\n"},
		"blank lines": {change: patching(" a\n\n-b\n+c"), before: "a\n\nb\n", after: "a\n\nc\n"},
		"no guess":    {change: patching("-a\n+b"), before: " a\n", refusal: "hunk 1"},
	} {
		asSaved := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
		for before, after := range map[string]string{c.before: c.after, asSaved(c.before): asSaved(c.after)} {
			got, err := c.change.Apply([]byte(before))
			if (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) || err == nil && string(got) != after {
				t.Errorf("%s: %q became %q, %v", name, before, got, err)
			}
		}
	}
}

func TestUnclearPatches(t *testing.T) {
	for _, body := range []string{"", "+a", "*** Update File: f", "*** Update File: f\n@@ a\n+b", "*** Update File: f\nb", "*** Add File: f\nb", "*** Delete File: f\n-a"} {
		if changes := ParsePatch("*** Begin Patch\n" + body + "\n*** End Patch"); changes != nil {
			t.Errorf("%q was read as %+v", body, changes)
		}
	}
}

// A patch that lists a whole file turns it into the other side.
func TestRandomPatches(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		before, after, body := "top\n", "top\n", " top"
		for range random.IntN(8) {
			sign, line := " +-"[random.IntN(3)], []string{"", "a", "@@", "+b", "*** End Patch"}[random.IntN(5)]
			if body += "\n" + string(sign) + line; sign != '+' {
				before += line + "\n"
			}
			if sign != '-' {
				after += line + "\n"
			}
		}
		if got, err := patching(body).Apply([]byte(before)); err != nil || string(got) != after {
			t.Fatalf("%q made %q of %q, %v", body, got, before, err)
		}
	}
}
