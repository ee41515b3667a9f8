package setup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/base/safefs"
)

// record is what --remove needs. It may hold the agent's API keys, so it lies in the state directory, which commands cannot see.
type record struct {
	Files map[string]*recordedFile `json:"files"`
	// Dirs are the directories that the set-up made.
	Dirs   []string    `json:"dirs,omitempty"`
	Grants [][2]string `json:"grants,omitempty"` // Each is a workspace and a kind of grant.
	Proved bool        `json:"proved"`
}

type recordedFile struct {
	Existed  bool   `json:"existed"`
	Original []byte `json:"original"`
	Written  []byte `json:"written"`
}

func (p place) recordPath() string {
	if p.service {
		return filepath.Join(p.state.Setups(), p.agent+"-service.json")
	}
	return filepath.Join(p.state.Setups(), p.agent+".json")
}

func (p place) loadRecord() (r record, err error) {
	text, err := os.ReadFile(p.recordPath())
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	if r.Files == nil {
		r.Files = map[string]*recordedFile{}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, fmt.Errorf("cannot read %s (%w); remove it, and clawrun will find its own lines without it", p.recordPath(), err)
	}
	return r, nil
}

func (p place) saveRecord(r record) error {
	text, err := json.Marshal(r)
	if err = errors.Join(err, os.MkdirAll(p.state.Setups(), 0o700)); err == nil {
		err = safefs.WriteDurably(p.recordPath(), text)
	}
	if err != nil {
		return p.state.Unwritable(err)
	}
	return nil
}

func read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// step changes one file from its current text to the wanted one. For a symlink, the text is its target.
type step struct {
	file
	before, after string
	existed, goes bool
}

func (f file) load() (s step, err error) {
	s.file = f
	if f.link != "" {
		s.before, err = os.Readlink(f.path)
	} else {
		var text []byte
		text, err = os.ReadFile(f.path)
		s.before = string(text)
	}
	if s.existed = err == nil; errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return s, err
}

// reverted returns a text without the file's changes: the very bytes that it had, unless someone has edited it since.
func (f file) reverted(text string, known *recordedFile) (_ string, err error) {
	if known == nil {
		known = &recordedFile{}
	} else if text == string(known.Written) {
		return string(known.Original), nil
	}
	if f.link != "" {
		return "", nil
	}
	for _, c := range slices.Backward(f.changes) {
		if text, err = c.revert(text, string(known.Original)); err != nil {
			break
		}
	}
	return text, err
}

// plan returns the steps that still have to be taken, or none if any file cannot be edited.
func plan(files []file, r record, remove bool) (steps []step, err error) {
	for _, f := range files {
		s, err := f.load()
		s.after = s.before
		switch known := r.Files[f.path]; {
		case err != nil:
		case remove && s.existed:
			s.after, err = f.reverted(s.before, known)
			s.goes = (known == nil && s.after != s.before || known != nil && !known.Existed) && slices.Contains([]string{"", "{}"}, strings.TrimSpace(s.after))
		case remove:
		case f.link != "":
			s.after = f.link
		default:
			for i := 0; i < len(f.changes) && err == nil; i++ {
				s.after, err = f.changes[i].apply(s.after)
			}
		}
		if err == nil && s.existed && s.after != s.before && f.link == "" {
			err = unix.Access(f.path, unix.W_OK)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot edit %s (%w), so nothing was changed; correct that file, and run this again", f.path, err)
		}
		if s.after != s.before || s.goes {
			steps = append(steps, s)
		}
	}
	return steps, nil
}

// note adds the steps to the record, which is saved before any is taken.
func (r *record) note(steps []step) {
	for _, s := range steps {
		known := &recordedFile{Existed: s.existed, Original: []byte(s.before), Written: []byte(s.after)}
		if earlier := r.Files[s.path]; earlier != nil && s.existed {
			original, _ := s.reverted(s.before, earlier) // The same text has just been parsed.
			known.Existed, known.Original = earlier.Existed, []byte(original)
		}
		r.Files[s.path] = known
		for dir := filepath.Dir(s.path); safefs.FileType(dir) == 0 && !slices.Contains(r.Dirs, dir); dir = filepath.Dir(dir) {
			r.Dirs = append(r.Dirs, dir)
		}
	}
}

// take replaces a file in one rename. If the path is a symlink, as with dotfile managers, it replaces the target.
func (s step) take() error {
	target := s.path
	if s.link == "" {
		target = safefs.Resolve(target, safefs.FileType).Path
	}
	if s.goes {
		return os.Remove(target)
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	temporary := filepath.Join(filepath.Dir(target), safefs.TemporaryName())
	var err error
	if s.link != "" {
		err = os.Symlink(s.after, temporary)
	} else if err = safefs.WriteDurably(temporary, []byte(s.after)); err == nil {
		var stat unix.Stat_t
		if unix.Stat(target, &stat) == nil {
			_ = os.Chown(temporary, int(stat.Uid), int(stat.Gid)) // Only root can do this, and only root needs to.
			err = os.Chmod(temporary, fs.FileMode(stat.Mode).Perm())
		}
	}
	if err == nil {
		err = os.Rename(temporary, target)
	}
	if err != nil {
		_ = os.Remove(temporary)
	}
	return err
}
