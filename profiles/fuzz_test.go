package profiles

import (
	"os"
	"strings"
	"testing"
)

func FuzzProfile(f *testing.F) {
	for _, builtin := range builtins() {
		f.Add(string(builtin.text))
	}
	f.Add("\ufeffextends = 'strict'\r\nnetwork = {mode = 'none'}\r\n[limits]\nmemory = '1G'\n[[policy]]\n")
	f.Add("[policy]\nallow = ['rm {a}']\nphrases = ['a * b']\n[live]\ncommands = ['a$']")
	f.Add("a = " + strings.Repeat("[", 5000))
	base, err := Library(f.TempDir()).Load(Default)
	if err != nil {
		f.Fatal(err)
	}
	path := f.TempDir() + "/.clawrun.toml"
	f.Fuzz(func(t *testing.T, text string) {
		if own, err := parse(path, []byte(text)); err == nil {
			own.over(base)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := base.Tighten(path); err != nil && !strings.Contains(err.Error(), path) {
			t.Fatalf("the error does not name the file: %v", err)
		}
	})
}

// The stack must outlast the deepest file that is not refused for its size, since a command can write one.
func TestDeepFilesAreRefused(t *testing.T) {
	for _, level := range []string{"[", "{a=", "[{a="} {
		if _, err := parse("deep", []byte("a = "+strings.Repeat(level, largestFile/len(level)))); err == nil {
			t.Errorf("%q is accepted", level)
		}
	}
}

func FuzzValues(f *testing.F) {
	for _, seed := range []string{"*.Example.com.", "bücher.example", "10.0.0.0/8:80", "[::1]:443", "rm {name}.log", "AWS_*", "~/a/../b", "npm  run dev$"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		for i, clean := range []func(string) (string, error){Domain, Template, VariablePattern, cleanHost, cleanPath, cleanCommand, cleanAddress} {
			once, err := clean(written)
			if twice, again := clean(once); err == nil && again == nil && twice != once {
				t.Fatalf("cleaner %d makes %q, and of that %q", i, once, twice)
			}
		}
	})
}
