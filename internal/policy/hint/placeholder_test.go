package hint

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	placeholder = regexp.MustCompile("`(?:clawrun|rollback|git) [^`]*?(?:\\b(?:DIR|DIRECTORY|PATH|FILE|NAME|ID|OP|RUN|AGENT|HOST|PORT|URL|KIND|VALUE|COMMAND)\\b|<[a-z]+>)[^`]*`")
	// Offer adds the warning, so no other message may put together a grant that could need one.
	ownOffer = regexp.MustCompile(`clawrun allow (?:path|socket|port|address) `)
)

// People and models run the commands in a message as they are written. Help and comments may use placeholders.
func TestNoMessageHoldsAPlaceholderOrOffersAGrantUnchecked(t *testing.T) {
	const top = "../../.."
	// These files describe forms, or offer only to show the workspace that the user chose.
	exempt := []string{"internal/cli/verbs/help.go", "internal/agent/setup/agents.go", "sandbox/internal/view/plan.go"}
	read := 0
	err := filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != top && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		} else if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || slices.Contains(exempt, name[len(top)+1:]) {
			return err
		}
		source, err := os.ReadFile(name)
		for _, text := range messagesIn(source) {
			if read++; placeholder.MatchString(text) || ownOffer.MatchString(text) {
				t.Errorf("%s: %s", name, text)
			}
		}
		return err
	})
	if err != nil || read == 0 {
		t.Fatalf("read %d strings: %v", read, err)
	}
}

// messagesIn returns a file's string literals, without the long help of verbs.
func messagesIn(source []byte) (texts []string) {
	var tokens scanner.Scanner
	tokens.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, 0)
	for inHelp := false; ; {
		switch _, kind, text := tokens.Scan(); {
		case kind == token.EOF:
			return texts
		case kind == token.IDENT && text == "Long", kind == token.COMMA, kind == token.SEMICOLON:
			inHelp = kind == token.IDENT
		case kind == token.STRING && !inHelp:
			text, _ = strconv.Unquote(text)
			texts = append(texts, text)
		}
	}
}
