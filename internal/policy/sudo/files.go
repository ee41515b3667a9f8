package sudo

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
	"clawrun/snapshot"
)

// scratch has the directories to which a command's files are copied out.
var scratch = []string{"/tmp", "/var/tmp"}

// Place is where a line runs.
type Place struct {
	Dir, Home, Workspace string
	// Writable has the directories whose real files commands can change.
	Writable []string
}

// Inputs returns the state of everything that the line may name and that a command could change.
func (p Place) Inputs(line Line) (inputs []snapshot.SudoInput, _ error) {
	var names []string
	for _, word := range line.Words {
		for _, name := range spellings(word) {
			if name == "~" || strings.HasPrefix(name, "~/") {
				names = append(names, p.Home+name[1:])
			} else if !path.IsAbs(name) {
				name = p.Dir + "/" + name // Cleaning it would misread a ".." after a symlink.
			}
			names = append(names, name)
		}
	}
	if line.ReadsMore && p.Workspace != "" {
		names = append(names, p.Workspace)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !path.IsAbs(name) {
			continue
		}
		digest, err := Digest(name, p.Writable)
		if err != nil {
			return nil, err
		} else if digest != "" {
			inputs = append(inputs, snapshot.SudoInput{Name: name, Digest: digest})
		}
	}
	return inputs, nil
}

// spellings returns the paths that a word may hold, as in --file=a, if=a, -fa, @a or a:b.
func spellings(word string) []string {
	if word == "" || len(word) >= unix.PathMax {
		return nil
	}
	found := strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune("=:,@;|&<>()'\" \t\n", r) })
	if len(word) > 2 && word[0] == '-' && word[1] != '-' {
		found = append(found, word[2:])
	}
	if _, value, assigns := strings.Cut(word, "="); assigns && value != "" {
		found = append(found, value)
	}
	return append(found, word)
}

// Changed returns the first of the inputs that is no longer as it was, or "".
func Changed(inputs []snapshot.SudoInput, writable []string) (string, error) {
	// A file comes before its directory, since it says more.
	for _, input := range slices.Backward(inputs) {
		if now, err := Digest(input.Name, writable); err != nil || now != input.Digest {
			return path.Clean(input.Name), err
		}
	}
	return "", nil
}

// Digest sums up what an absolute path or pattern leads to, as far as commands could change that. It is "" if they could not.
func Digest(name string, writable []string) (string, error) {
	s := summing{Hash: sha256.New(), writable: writable, seen: map[string]bool{}}
	s.follow(name, true)
	if strings.ContainsAny(name, "*?[") {
		// Go reads brackets differently from bash, so they match more here.
		pattern := name
		if from, to := strings.Index(name, "["), strings.LastIndex(name, "]"); from >= 0 && to > from && !strings.Contains(name[from:to], "/") {
			pattern = name[:from] + "*" + name[to+1:]
		}
		matches, _ := filepath.Glob(pattern) // A malformed pattern stands for itself.
		for _, match := range matches {
			s.follow(match, true)
		}
	}
	if len(s.seen) > mostFiles {
		return "", fmt.Errorf("it may use %s, which has more than %d files to check; name the files that it needs", display.Word(path.Clean(name)), mostFiles)
	} else if !s.matters {
		return "", nil
	}
	return fmt.Sprintf("%.16x", s.Sum(nil)), nil
}

const (
	mostFiles     = 500_000
	largestHashed = 64 << 20
)

type summing struct {
	hash.Hash
	writable []string
	seen     map[string]bool
	matters  bool
}

func (s *summing) note(format string, args ...any) {
	s.matters = true
	fmt.Fprintf(s, format+"\n", args...)
}

func (s *summing) follow(name string, named bool) {
	way := safefs.Resolve(name, safefs.FileType)
	if safefs.WithinAny(way.Path, s.writable) || safefs.WithinAny(path.Dir(way.Path), scratch) {
		s.note("%q %q", way.Path, way.Missing)
		s.entry(way.Path, named)
		return
	}
	if way.Through(s.writable) || way.Through(scratch) || way.Missing != "" && safefs.WithinAny(way.Missing, s.writable) {
		s.note("%q", way.Path)
	}
	for _, dir := range s.writable {
		if safefs.Within(dir, way.Path) {
			s.entry(dir, false)
		}
	}
}

// entry goes by the content of a named file, and by the change time of the others, which no command can set.
func (s *summing) entry(absolute string, named bool) {
	if s.seen[absolute] || len(s.seen) > mostFiles {
		return
	}
	s.seen[absolute] = true
	stat, _ := safefs.Lstat(absolute) // A missing file has the mode 0.
	s.note("%q %o", absolute, stat.Mode)
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		entries, err := os.ReadDir(absolute)
		if err != nil {
			s.note("%v", stat.Ctim)
		}
		for _, entry := range entries {
			// Even `git status` rewrites the index.
			if entry.Name() != "index" || path.Base(absolute) != ".git" {
				s.entry(absolute+"/"+entry.Name(), false)
			}
		}
	case unix.S_IFLNK:
		target, _ := os.Readlink(absolute)
		s.note("%q", target)
		s.follow(absolute, false)
	case unix.S_IFREG:
		if !named || stat.Size > largestHashed || !s.content(absolute) {
			s.note("%d %d %v", stat.Ino, stat.Size, stat.Ctim)
		}
	}
}

func (s *summing) content(absolute string) bool {
	file, err := safefs.OpenRegular(absolute)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	size, err := io.Copy(s, io.LimitReader(file, largestHashed+1))
	s.note("%d", size)
	return err == nil
}
