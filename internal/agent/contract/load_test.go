package contract

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"clawrun/internal/api"
)

const (
	task  = "Add up the numbers, and\r\n  write the total to sum.txt."
	sound = "[[check]]\nquote = 'and write the total'\ncommand = '''\ntrue\ntest -s sum.txt'''\ntimeout = '5s'\n"
)

func load(t *testing.T, text string) (Contract, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "c.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path, task)
}

func TestLoadReadsFilesAsPeopleSaveThem(t *testing.T) {
	want := Contract{Task: task, Checks: []Check{{Quote: "and write the total", Command: "true\ntest -s sum.txt", Timeout: 5 * time.Second}}}
	for _, text := range []string{sound, "\uFEFF" + sound, strings.ReplaceAll("\n"+sound+"\n", "\n", "\r\n")} {
		if got, err := load(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestLoadNamesEachFault(t *testing.T) {
	const other = "[[check]]\nquote = 'Write the total'\ncommand = 'true'\n"
	for want, text := range map[string]string{
		"has no checks":                          "# nothing\n",
		"has 13 checks":                          strings.Repeat(sound, 13),
		"is over 1 MiB":                          strings.Repeat("#\n", 1<<20),
		"c.toml:7: there is no key check.comand": sound + "comand = 'x'",
		"c.toml:1: there is no key checks":       "[[checks]]\nquote = 'total'",
		"c.toml:2: this is the wrong type":       "[[check]]\ntimeout = 5",
		"c.toml:8: ":                             sound + "[[check]]\nquote = 'open",
		"check 2 has no quote":                   sound + "[[check]]\nquote = ' '\ncommand = 'true'",
		"check 2 has no command":                 other + "[[check]]\nquote = 'total'",
		"check 1 has a NUL":                      "[[check]]\nquote = 'total'\ncommand = \"a\\u0000\"",
		`check 1 has the timeout "0s"`:           other + "timeout = '0s'",
		"check 2 has a quote that is not":        sound + other,
		"check 1 has a quote that is not":        "[[check]]\nquote = 'the number'\ncommand = 'true'",
	} {
		_, err := load(t, text)
		if err == nil || !strings.Contains(err.Error(), want) || api.AsFailure(err).Kind != api.Misused {
			t.Errorf("got %v, want %q", err, want)
		} else if errors.Is(err, ErrNotQuoted) != strings.Contains(want, "quote that is not") {
			t.Errorf("%v: wrong about ErrNotQuoted", err)
		}
	}
}

func TestAnyRunOfWordsIsAQuote(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	words, spaces := strings.Fields("sum summary sum.txt größe 合計を書く 1 12 `a`"), []string{" ", "\n", "\t ", "\r\n", "\u00a0"}
	join := func(chosen []string) (text string) {
		for _, word := range chosen {
			text += word + spaces[random.IntN(len(spaces))]
		}
		return text
	}
	for range 500 {
		random.Shuffle(len(words), func(i, j int) { words[i], words[j] = words[j], words[i] })
		from := random.IntN(len(words))
		request, quote := join(words), join(words[from:from+1+random.IntN(len(words)-from)])
		if err := (Check{Quote: quote, Command: "true"}).fault(request); err != nil {
			t.Fatalf("%q in %q: %v", quote, request, err)
		}
		if (Check{Quote: quote + "else", Command: "true"}).fault(request) == nil {
			t.Fatalf("%q in %q passed with a word added", quote, request)
		}
	}
}
