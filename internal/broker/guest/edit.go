package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/fxamacker/cbor/v2"

	"clawrun/internal/base/display"
	"clawrun/internal/format/fileedit"
)

// editedFile is a file as the changes so far have left it.
type editedFile struct {
	content []byte
	mode    fs.FileMode
	exists  bool
}

// edit makes the changes that it reads from stdin. It writes nothing unless all of them fit.
func edit([]string) (int, error) {
	var changes []fileedit.Change
	if err := cbor.NewDecoder(os.Stdin).Decode(&changes); err != nil {
		return 1, fmt.Errorf("cannot read the edit: %w", err)
	}
	paths, files := fileedit.Paths(changes), map[string]editedFile{}
	for _, name := range paths {
		file, err := readEdited(name)
		if err != nil {
			return 1, err
		}
		files[name] = file
	}
	for _, change := range changes {
		file := files[change.Path]
		if !file.exists && !change.Creates() {
			return 1, fmt.Errorf("%s does not exist", display.Word(change.Path))
		}
		content, err := change.Apply(file.content)
		if err != nil {
			return 1, fmt.Errorf("in %s, %w", display.Word(change.Path), err)
		}
		if files[change.Path] = (editedFile{content, file.mode, change.Action != fileedit.Delete && change.MoveTo == ""}); change.MoveTo != "" {
			files[change.MoveTo] = editedFile{content, file.mode, true}
		}
	}
	for _, name := range paths {
		if err := files[name].save(name); err != nil {
			return 1, err
		}
	}
	return 0, nil
}

func readEdited(name string) (editedFile, error) {
	const largest = 16 << 20
	info, err := os.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return editedFile{mode: 0o666}, nil
	case err != nil:
		return editedFile{}, err
	case !info.Mode().IsRegular():
		return editedFile{}, fmt.Errorf("%s is not a regular file", display.Word(name))
	case info.Size() > largest:
		return editedFile{}, fmt.Errorf("%s is larger than 16 MiB", display.Word(name))
	}
	content, err := os.ReadFile(name)
	return editedFile{content, info.Mode().Perm(), true}, err
}

func (f editedFile) save(name string) error {
	if !f.exists {
		if err := os.Remove(name); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	if err := os.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	return os.WriteFile(name, f.content, f.mode)
}
