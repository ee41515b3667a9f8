package builds

import (
	"strings"
	"testing"
)

func TestTargetsOfAMakefile(t *testing.T) {
	for makefile, want := range map[string]string{
		"app: main.c\n\tcc -o app main.c\n\tstrip: app\n":                  "app",
		"\ufeffone \\\r\n two: in\r\n\r\n\tcp in $@\r\n":                   "one two",
		"NAME := app # it\nBIN = bin/$(NAME)\n${BIN}: x ; cp x $@\n":       "app",
		"ALL = a\nALL += b\n$(ALL):\n\ttouch $@\n":                         "a b",
		"site/%.html: %.md\n\tpandoc $<\n%: %.in\n\tcp $< $@\n":            "*.html",
		"main.c: config.h\nall: app\n# note: none\n":                       "",
		"$(shell ls) $(UNKNOWN)/page $(UNKNOWN).x Makefile:\n\ttouch $@\n": "page",
	} {
		if got := strings.Join(targetsOf(makefile), " "); got != want {
			t.Errorf("%q: got %q, want %q", makefile, got, want)
		}
	}
}
