package sshconfig

import (
	"slices"
	"testing"
)

func TestIncludes(t *testing.T) {
	base := Base{Dir: "/etc/ssh", Home: "/home/me"}
	text := "Host a\r\n\tinclude /one two.d/*.conf # not this\r\n# Include /no\nINCLUDE=\"/with space\" ~/own\nIncludes /no\nInclude %d/x ~other/x\n"
	if got := base.Includes(text); !slices.Equal(got, []string{"/one", "/etc/ssh/two.d/*.conf", "/with space", "/home/me/own"}) {
		t.Errorf("got %q", got)
	}
	got := base.MapIncludes("Port 1\nInclude a %d/x\nUser b\n", func(pattern string) []string { return []string{pattern + " 1", `/"2`} })
	if want := "Port 1\nInclude \"/etc/ssh/a 1\" \"/\\\"2\" %d/x\nUser b\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
