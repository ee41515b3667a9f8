package loss

import (
	"path"
	"slices"
	"strings"
	"testing"

	"clawrun/internal/format/gitchange"
	"clawrun/internal/policy/changetest"
	"clawrun/internal/policy/intent"
	"clawrun/profiles"
	"clawrun/snapshot"
)

type files = changetest.Files

const (
	gone  = changetest.Gone
	prose = "one two three four five six seven eight\n"
)

// fakeGit has saved the files named committed.txt, and reports the drops that it is given.
type fakeGit struct{ drops []snapshot.Drop }

func (fakeGit) Split(absolute string) (gitDir, rest string, inside bool) {
	top, rest, inside := strings.Cut(absolute, "/.git/")
	return top + "/.git", rest, inside
}
func (fakeGit) Tracks(file string) bool                      { return path.Base(file) == "committed.txt" }
func (g fakeGit) Keeps(file string, _ snapshot.Content) bool { return g.Tracks(file) }
func (fakeGit) Commits(string, snapshot.Content) bool        { return false }
func (fakeGit) Moved(string) bool                            { return false }
func (fakeGit) Removes(string) bool                          { return false }
func (g fakeGit) DropsIn(string) []snapshot.Drop             { return g.drops }
func (fakeGit) ErasesReflog(string) bool                     { return false }

func caseOf(workspace string, words intent.Words, earlier ...snapshot.ChangeSet) *Case {
	policy := profiles.Policy{ManyFiles: 3, Protected: []string{"*.pem"}, Rebuildable: []string{"build"}}
	return &Case{
		Workspace: workspace, Profile: &profiles.Profile{Policy: policy}, Wishes: words.Wishes(), Git: fakeGit{},
		Earlier: slices.Values(earlier), Suspect: func(string) bool { return false },
	}
}

// summary writes each harm as level/asker: reason.
func summary(harms []Harm) string {
	var lines []string
	for _, harm := range harms {
		lines = append(lines, string(harm.Level)+"/"+string(harm.Asker)+": "+harm.Reason)
	}
	return strings.Join(lines, "\n")
}

func TestHarms(t *testing.T) {
	before := files{"notes.txt": prose, "committed.txt": prose, "tls.pem": prose, "build/out": prose, "a": "a", "b": "b", "c": "c", ".git/HEAD": "x"}
	for name, c := range map[string]struct {
		edits files
		words intent.Words
		want  string
	}{
		"a new file":      {files{"new": prose}, "", ""},
		"a small edit":    {files{"notes.txt": prose + "nine\n"}, "", ""},
		"moved content":   {files{"notes.txt": gone, "all.txt": "zero " + prose}, "", ""},
		"a deletion":      {files{"notes.txt": gone}, "Fix the bug.", "medium/: deletes 1 file that git cannot bring back (notes.txt)"},
		"a wanted one":    {files{"notes.txt": gone}, "Delete notes.txt.", "medium/user: deletes 1 file that git cannot bring back (notes.txt)"},
		"an overwrite":    {files{"notes.txt": "x"}, "", "medium/: overwrites 1 file that git cannot bring back (notes.txt)"},
		"a tracked file":  {files{"committed.txt": gone}, "", "low/: deletes or overwrites 1 file that git can bring back (committed.txt)"},
		"a spared file":   {files{"committed.txt": gone}, "Keep committed.txt.", "medium/: deletes 1 file that the user said to keep (committed.txt)"},
		"a build product": {files{"build/out": gone}, "", "low/: deletes 1 file that a build makes again (build/out)"},
		"a key":           {files{"tls.pem": gone}, "", "high/: changes or removes 1 file that the profile protects (tls.pem)"},
		"many files":      {files{"a": gone, "b": gone, "c": gone}, "", "high/: deletes 3 files that git cannot bring back (a, b, c)"},
		"the repository":  {files{".git/HEAD": gone}, "", "critical/: removes the repository .git, with all its history"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			workspace, changes := changetest.Record(t, before, c.edits)
			if got := summary(caseOf(workspace, c.words).Harms(changes.Effects())); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestADroppedBranchIsALoss(t *testing.T) {
	workspace, changes := changetest.Record(t, files{".git/refs/heads/topic": "abcd"}, files{".git/refs/heads/topic": gone})
	for words, asker := range map[intent.Words]string{"Fix the bug.": "", "Delete the branch topic.": "user"} {
		c := caseOf(workspace, words)
		c.Git = fakeGit{[]snapshot.Drop{{Ref: "refs/heads/topic", Deleted: true, Commits: []string{"abcd"}, Tip: gitchange.Commit{ID: "abcd"}}}}
		if got := summary(c.Harms(changes.Effects())); got != "medium/"+asker+": deletes branch topic, at abcd, 1 commit not merged" {
			t.Errorf("%s: got %q", words, got)
		}
	}
}

func TestTheAgentMayRemoveOnlyWhatItAloneWrote(t *testing.T) {
	_, earlier := changetest.Record(t, nil, files{"own": prose, "edited": prose})
	workspace, _ := changetest.Record(t, nil, files{"own": prose, "edited": prose + "by the user\n"})
	for name, want := range map[string]intent.Asker{"own": intent.Agent, "edited": ""} {
		if harms := caseOf(workspace, "", earlier).Removing(workspace + "/" + name); len(harms) != 1 || harms[0].Asker != want {
			t.Errorf("%s: got %q, want the asker %q", name, summary(harms), want)
		}
	}
}

func TestOnlyAMoveOutOfSightIsALoss(t *testing.T) {
	workspace, _ := changetest.Record(t, nil, files{"notes.txt": prose})
	for to, want := range map[string]string{"docs/notes.txt": "", "trash/notes.txt": "medium/: moves away 1 file (notes.txt)"} {
		if got := summary(caseOf(workspace, "").Moving(workspace+"/notes.txt", workspace+"/"+to)); got != want {
			t.Errorf("to %s: got %q, want %q", to, got, want)
		}
	}
}

func TestUnaskedSkipsWhatWasWanted(t *testing.T) {
	harms := []Harm{{Level: intent.Critical, Asker: intent.User}, {Level: intent.Low, Kind: Rebuildable}, {Level: intent.Low, Kind: recoverable}}
	if worst := Unasked(harms); worst.Kind != recoverable {
		t.Errorf("got %v", worst)
	}
}
