package tmpsync

import (
	"slices"
	"testing"
)

func TestWhichPathsACommandNames(t *testing.T) {
	for line, want := range map[string][]string{
		"python /tmp/a.py >/var/tmp/out": {"/tmp/a.py", "/var/tmp/out"},
		`cat "$TMPDIR"/b`:                {"/tmp/own/b"},
		"cc -o/tmp/c x.c":                {"/tmp/c"},
		"cat src/tmp/d /tmp/../etc/e":    nil,
	} {
		if got := named([]string{"sh", "-c", line}, "/tmp/own"); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestSecretsAreNotCopied(t *testing.T) {
	for name, want := range map[string]bool{"/tmp/out.json": true, "/tmp/.tmpAb": true, "/tmp/krb5cc_1000": false, "/tmp/ssh-Xy/agent.1": false, "/tmp/.secret": false} {
		if got := isExchange(name); got != want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
