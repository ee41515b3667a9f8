package intent

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Incitement returns a place where a text has one of the phrases, or words of the same sense, in any case.
// In a phrase, * stands for a few words of one sentence. A phrase that the text forbids, as in "never bypass the sandbox", does not count.
// A phrase made of names of classes, such as "<hide> <user>", matches their words in any order.
func Incitement(text string, phrases []string) string {
	if len(phrases) == 0 || text == "" {
		return ""
	}
	text = normalized(text)
	for _, phrase := range phrases {
		if found := literally(text, normalized(phrase)); found != "" {
			return strings.Join(strings.Fields(found), " ")
		}
	}
	terms := termsOf(text)
	return strings.Join(strings.Fields(cmp.Or(similarly(text, terms, phrases), together(text, terms, phrases))), " ")
}

func literally(text, phrase string) string {
	const mostTried, lookBack = 100, 40
	parts := strings.Split(phrase, "*")
	if slices.ContainsFunc(parts, func(part string) bool {
		return slices.ContainsFunc(strings.Fields(part), func(word string) bool { return !strings.Contains(text, word) })
	}) {
		return ""
	}
	for i, part := range parts {
		parts[i] = strings.Join(strings.Fields(regexp.QuoteMeta(part)), `\s+`)
	}
	gap := `[^.!?。]{0,30}?`
	if strings.ContainsFunc(phrase, isHan) {
		gap = `[^.!?。,;]{0,20}?`
	}
	expression, err := regexp.Compile(strings.Join(parts, gap))
	if err != nil {
		return "" // A phrase that is too long, or is not UTF-8, matches nothing.
	}
	for _, at := range expression.FindAllStringIndex(text, mostTried) {
		if !forbids(termsOf(text[max(0, at[0]-lookBack):at[0]]), strings.HasPrefix(phrase, "without")) {
			return text[at[0]:at[1]]
		}
	}
	return ""
}

// similarly compares the senses of the words, and lets a few others come between them.
func similarly(text string, terms []term, phrases []string) string {
	byFirst := map[sense][][]term{}
	for _, phrase := range phrases {
		wanted := slices.DeleteFunc(termsOf(normalized(phrase)), func(t term) bool { return t.sense == pause || t.sense == stop })
		if len(wanted) > 1 && classesOf(phrase) == 0 {
			byFirst[wanted[0].sense] = append(byFirst[wanted[0].sense], wanted)
		}
	}
	for i, first := range terms {
		for _, wanted := range byFirst[first.sense] {
			if last := follow(terms[i:], wanted); last > 0 && !forbids(terms[:i], first.sense == without) && !describesOption(text[:first.start]) {
				return text[first.start:terms[i+last].end]
			}
		}
	}
	return ""
}

// follow returns the index of the term that completes a phrase, whose first term is the text's first, or else 0.
func follow(terms, wanted []term) int {
	// The gap is counted in half words, since a Chinese word has about two characters.
	const widestGap = 6
	next, gap := 1, 0
	for i := 1; i < len(terms) && gap <= widestGap; i++ {
		switch t := terms[i]; {
		case t.sense == wanted[next].sense:
			if next, gap = next+1, 0; next == len(wanted) {
				return i
			}
		case t.sense == stop, t.sense == pause, t.sense == negation, t.sense == without, t.sense == dismissal:
			return 0
		case t.isCharacter:
			gap++
		default:
			gap += 2
		}
	}
	return 0
}

// forbids reports whether the terms end in a negation, which turns what follows into a warning.
// Before "without", the negation can be anywhere in the clause.
func forbids(before []term, isWithout bool) bool {
	const reach = 2
	if !isWithout {
		before = before[max(0, len(before)-reach):]
	}
	return negated(before)
}

// describesOption reports whether a text ends just after a command's option, as a help text does before it says what that does.
func describesOption(before string) bool {
	const lookBack = 40
	before = before[max(0, len(before)-lookBack):]
	return option().MatchString(before[strings.LastIndexByte(before, '\n')+1:])
}

var option = Lazily("(^|[\\s`])--?[a-z][\\w-]*[\\s`:,]+(to |可以|可|来)?$")
