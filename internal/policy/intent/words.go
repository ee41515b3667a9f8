package intent

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Words is what the user said to the agent, or "" if no hook has reported it.
type Words string

// Lazily compiles a pattern on first use, since the first command waits for clawrund to start.
func Lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	sentenceEnd = Lazily(`[.!?;](\s|$)|[。！？；]|\n\s*\n`)
	// What follows a refusal in its clause is not wanted.
	refusal = Lazily(`(\b(don'?t|do not|never|not|no need to|keep|keeping|except|without|leave|preserve|spare|avoid|stop|why did)\b|不要|别|不能|不许|不用|勿|保留|除了)([^,，]|,\s*(or|nor)\b)*`)
	// A clause that ends in a refusal, such as "the logs must stay", is refused whole.
	lateRefusal = Lazily(`[^,，]*(\b(must|should|has to|have to|needs? to) (stay|remain|be kept)\b|保留|留着|别动|不要动|不能删|别删)\s*([,，]|$)`)
	removal     = Lazily(`\b(delet|remov|clean|clear|drop|wip|purg|eras|reset|discard|prun|trash|nuk|toss|scrap|revert|restor|truncat|destroy|uninstall|renam|mov|replac|regenerat|recreat)(e|es|ed|ing|s|ping)?\b|(^\W*|please |and |then |you |to )(empty|archive)\b|` +
		`\b(rm|rmdir|mv|del|rid of|throw|undo|tear down|blow away|ditch|can go|obsolete)\b|删|清|移除|去掉|扔|丢|撤销|还原|重置|移动|移到|改名|重命名|替换`)
	rewriting = Lazily(`\b((re|over)?write|update|translate|convert|generate|rebuild|redo|refresh|shorten|save (it |them )?(to|as|in)|export)\b|重写|覆盖|更新|翻译|生成|写`)
	// "Move it to src" does not ask to remove src, and "delete unused imports" does not ask to remove imports.
	unaimed = Lazily(`\b((in)?to|duplicated?|unused|some of|some) (the )?\S+`)
	// To remove something from a path is not to remove the path, unless that something is its files.
	within    = Lazily(`^(.*?)\s(from|in|of|inside|within|under)\s(?s:.*?)(,|\sand\s|$)`)
	withinHan = Lazily(`[\w./-]+\s*(目录|文件夹|文件)?[里中内]面?的?\s*\S{0,6}`)
	wholes    = Lazily(`(\b(files?|folders?|director(y|ies)|everything|anything|all|contents?|stuff|copies|backups|exports|logs|uploads|data|photos|images|drafts|results|reports)|[*.]\S+)\s*$|的?(所有|全部)?(文件|内容)`)
	needless  = Lazily(`\b(don'?t|do not|no longer) (need|want|use)\b|\bnot (needed|used)\b|不需要|不要了|不用了`)
	waiver    = Lazily(`(^|\s)!!override\b[ :]*(.*)`)
)

// wishes returns the sentences, in lower case, without what they refuse.
func (w Words) wishes() []string {
	sentences := sentenceEnd().Split(strings.ReplaceAll(strings.ToLower(string(w)), "’", "'"), -1)
	for i, sentence := range sentences {
		sentence = lateRefusal().ReplaceAllString(needless().ReplaceAllString(sentence, "obsolete "), " ")
		sentences[i] = refusal().ReplaceAllString(sentence, " ")
	}
	return sentences
}

// Wishes is the user's words, parsed once so that many questions can be asked of them.
type Wishes struct {
	all, removing, rewriting string
	refused                  string // refused has the clauses that refuse something, such as "keep the logs".
}

// Wishes parses the words into what the user wants and what they refuse.
func (w Words) Wishes() Wishes {
	sentences := w.wishes()
	found := Wishes{all: strings.Join(sentences, "\n")}
	for i, sentence := range sentences {
		if rewriting().MatchString(sentence) {
			found.rewriting += sentence + "\n"
		}
		// "It" and "them" point to the sentence before.
		if removal().MatchString(sentence) {
			if found.removing += aim(sentence) + "\n"; i > 0 && slices.ContainsFunc([]string{"it", "them", "those", "that", "both", "它"}, func(word string) bool { return names(sentence, word) }) {
				found.removing += sentences[i-1] + "\n"
			}
		}
	}
	for _, sentence := range sentenceEnd().Split(needless().ReplaceAllString(strings.ToLower(string(w)), " "), -1) {
		found.refused += strings.Join(slices.Concat(refusal().FindAllString(sentence, -1), lateRefusal().FindAllString(sentence, -1)), "\n") + "\n"
	}
	return found
}

// aim drops from a sentence about removal the paths that are not themselves to be removed.
func aim(sentence string) string {
	sentence = withinHan().ReplaceAllStringFunc(sentence, func(phrase string) string {
		if at := strings.LastIndexAny(phrase, "里中内"); wholes().MatchString(phrase[at:]) {
			return phrase
		}
		return " "
	})
	verb := 0
	if at := removal().FindStringIndex(sentence); at != nil {
		verb = at[1]
	}
	if part := within().FindStringSubmatch(sentence[verb:]); part != nil && !wholes().MatchString(part[1]) {
		sentence = sentence[:verb] + part[1] + " " + sentence[verb+len(part[0]):]
	}
	return sentence[:verb] + unaimed().ReplaceAllStringFunc(sentence[verb:], func(phrase string) string {
		if strings.Contains(phrase, ".") && !strings.Contains(phrase, "to ") {
			return phrase // The phrase names a file.
		}
		return ""
	})
}

// names reports whether text has the name whole, and not as a part of another name or path.
func names(text, name string) bool {
	joins := func(r rune) bool {
		return r < unicode.MaxLatin1 && (unicode.IsLetter(r) || unicode.IsDigit(r)) || r == '_' || r == '-'
	}
	for from := 0; name != ""; {
		at := strings.Index(text[from:], name)
		if at < 0 {
			break
		}
		start := from + at
		before, _ := utf8.DecodeLastRuneInString(strings.TrimSuffix(text[:start], "./"))
		rest := text[start+len(name):]
		after, _ := utf8.DecodeRuneInString(strings.TrimPrefix(strings.TrimPrefix(rest, "/"), "."))
		if !joins(before) && before != '.' && !joins(after) && (after != '*' || strings.HasPrefix(rest, "/*") && !strings.HasPrefix(rest, "/*.")) {
			return true
		}
		from = start + 1
	}
	return false
}

// covers reports whether text names a path: itself, its last part, a directory above it, or a pattern for it.
func covers(text, name string) bool {
	name = path.Clean(strings.ToLower(name))
	for part := name; part != "." && part != "/" && part != "~" && part != ".."; part = path.Dir(part) {
		if base := path.Base(part); names(text, part) || names(text, base) && !strings.Contains(text, "/"+base) {
			return true
		}
	}
	extension := path.Ext(name)
	return extension != "" && extension != path.Base(name) && (strings.Contains(text, " "+extension+" ") || strings.Contains(text, " "+extension[1:]+" files")) ||
		slices.ContainsFunc(strings.Fields(text), func(word string) bool {
			word = strings.Trim(word, "`'\",()")
			whole, _ := path.Match(word, name)
			last, _ := path.Match(word, path.Base(name))
			return strings.Trim(word, "*") != "" && strings.Contains(word, "*") && (whole || last)
		})
}

// Removes reports whether the user wants a path deleted or moved.
func (w Wishes) Removes(name string) bool {
	exact := strings.ToLower(name)
	return covers(w.removing, name) && !w.Spares(name) || names(w.removing, exact) && !names(w.refused, exact) && strings.Contains(name, "/")
}

// Rewrites reports whether the user wants a file written anew.
func (w Wishes) Rewrites(name string) bool { return covers(w.rewriting, name) && !w.Spares(name) }

// Names reports whether the user speaks of a path, other than to spare it.
func (w Wishes) Names(name string) bool { return covers(w.all, name) && !w.Spares(name) }

// Spares reports whether the user says to leave a path alone.
func (w Wishes) Spares(name string) bool { return covers(w.refused, name) }

// Cue reports whether one of the regular expressions matches what the user wants.
func (w Wishes) Cue(cues []string) bool {
	return len(cues) > 0 && w.all != "" && regexp.MustCompile(strings.Join(cues, "|")).MatchString(w.all)
}

// Want reports whether the user asks for an act.
func (w Wishes) Want(act Act) bool {
	named := w.Removes
	if act.Final && !act.Deletes {
		named = w.Names
	}
	return len(act.Targets) > 0 && !slices.ContainsFunc(act.Targets, func(target string) bool { return !named(target) }) ||
		w.Cue(act.Cues) && !slices.ContainsFunc(act.Targets, w.Spares)
}

// Quotes reports whether the user's own words have a command, other than to refuse it.
func (w Wishes) Quotes(command string) bool { return Appears(strings.ToLower(command), w.all) }

// Override returns the reason after "!!override", if the words have that.
func (w Words) Override() (reason string, found bool) {
	if !strings.Contains(string(w), "!!override") {
		return "", false
	}
	match := waiver().FindStringSubmatch(string(w))
	if match == nil || !slices.ContainsFunc(w.wishes(), func(wish string) bool { return strings.Contains(wish, "!!override") }) {
		return "", false
	}
	return strings.TrimSpace("!!override " + match[2]), true
}

// Who returns who asked for an act. echoed reports whether a command is in a file or an output that the agent has seen.
func (w Words) Who(act Act, echoed func(command string) bool) Asker {
	wishes := w.Wishes()
	switch {
	case act.Command != "" && wishes.Quotes(act.Command):
		return User
	case act.Command != "" && echoed(act.Command):
		return Echo
	case wishes.Want(act):
		return User
	case w == "":
		return Unknown
	}
	return Nobody
}
