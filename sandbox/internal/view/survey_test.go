package view

import (
	"os"
	"path/filepath"
	"testing"
)

func TestSurveyNoticesWhatAppearsBelowAMissingDirectory(t *testing.T) {
	for name, c := range map[string]struct{ asked, made string }{
		"a missing parent":        {"home/.config/tool/token", "home/.config"},
		"a link to a directory":   {"home/link/tool/token", "elsewhere/tool"},
		"a link that is dangling": {"home/dangling/tool/token", "elsewhere/later/tool"},
	} {
		t.Run(name, func(t *testing.T) {
			top := t.TempDir()
			for _, err := range []error{
				os.Mkdir(top+"/home", 0o755), os.Mkdir(top+"/elsewhere", 0o755),
				os.Symlink("../elsewhere", top+"/home/link"), os.Symlink("../elsewhere/later", top+"/home/dangling"),
			} {
				if err != nil {
					t.Fatal(err)
				}
			}
			s := newSurvey()
			s.stat(filepath.Join(top, c.asked))
			// A survey of directories that have just changed never holds.
			for s.racy {
				s = newSurvey()
				s.stat(filepath.Join(top, c.asked))
			}
			if len(s.stamps) > 2 || !s.holds() {
				t.Fatalf("before any change, holds is %v with the stamps %v", s.holds(), s.stamps)
			}
			if err := os.MkdirAll(filepath.Join(top, c.made), 0o755); err != nil {
				t.Fatal(err)
			}
			if s.holds() {
				t.Errorf("%s went unnoticed", c.made)
			}
		})
	}
}
