package dburl

import (
	"strings"
	"testing"
)

func TestParseGivesOneSpellingWithoutThePassword(t *testing.T) {
	for written, want := range map[string]string{
		"postgres://me:hunter2@LocalHost/app":                          "postgres://me@localhost:5432/app",
		"postgresql+psycopg://me@[::1]:6/a%20b?password=hunter2":       "postgres://me@[::1]:6/a%20b",
		"postgresql://me:hunter2@db/app?schema=public&sslmode=require": "postgres://me@db:5432/app?sslmode=require",
		"postgres:///app?host=/run/pg&port=7&password=hunter2":         "postgres://:7/app?host=%2Frun%2Fpg",
	} {
		u, password, err := Parse(written)
		if err != nil || u.String() != want || password != "hunter2" || Of(want).String() != want {
			t.Errorf("%s gave %s, %q, %v", written, u, password, err)
		}
	}
}

func TestARefusalDoesNotRepeatThePassword(t *testing.T) {
	for _, written := range []string{"mysql://me:hunter2@h/a", "postgres://me:hunter2@h", "postgres://me:hunter2@h:0/a", "postgres://me:hunter2#@h/a", "postgres://me:hunter2@h/a?host=a,b", "postgres://me:hunter2@h/a%0A"} {
		if _, _, err := Parse(written); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", written, err)
		}
	}
}

func TestALocalServerIsTheSameByPortAndSocket(t *testing.T) {
	local, remote := Of("postgres://127.0.0.1:5/a"), Of("postgres://db:5/a")
	for address, want := range map[string][2]bool{"localhost:5": {true, false}, "/run/.s.PGSQL.5": {true, false}, "localhost:6": {}, "DB:5": {false, true}} {
		if got := [2]bool{local.IsAt(address), remote.IsAt(address)}; got != want {
			t.Errorf("%s gave %v", address, got)
		}
	}
}
