package gitpatch

import (
	"fmt"
	"io"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/snapshot"
)

// A larger file is streamed as binary, since a line diff needs both sides in memory.
const largestText = 32 << 20

// side is the old or the new version of a file, as git sees it. Mode 0 means that there is no file.
type side struct {
	path    string
	mode    uint32
	version snapshot.Version
}

func newSide(path string, version snapshot.Version) side {
	s := side{path: path, version: version}
	switch fileType := version.Mode() & unix.S_IFMT; {
	case inGitDir(path), strings.HasPrefix(path, "/"):
	case fileType == unix.S_IFLNK:
		s.mode = unix.S_IFLNK
	case fileType == unix.S_IFREG && version.Mode()&unix.S_IXUSR != 0:
		s.mode = unix.S_IFREG | 0o755
	case fileType == unix.S_IFREG:
		s.mode = unix.S_IFREG | 0o644
	}
	return s
}

func (s side) size() int64 {
	switch s.mode {
	case 0:
		return 0
	case unix.S_IFLNK:
		return int64(len(s.version.Target()))
	default:
		return s.version.Size()
	}
}

func (s side) copy(w io.Writer) error {
	switch s.mode {
	case 0:
		return nil
	case unix.S_IFLNK:
		_, err := io.WriteString(w, s.version.Target())
		return err
	default:
		return s.version.Copy(w)
	}
}

func (s side) text() (text string, isText bool, err error) {
	if s.size() > largestText {
		return "", false, nil
	}
	var content strings.Builder
	err = s.copy(&content)
	return content.String(), !strings.Contains(content.String(), "\x00"), err
}

func (s side) label(prefix string) string {
	switch name := quote(prefix + s.path); {
	case s.mode == 0:
		return "/dev/null"
	case strings.Contains(name, " "):
		return name + "\t" // The tab marks where the name ends.
	default:
		return name
	}
}

// quote writes a name as git does: as it is, or as a C string.
func quote(name string) string {
	var quoted strings.Builder
	for _, b := range []byte(name) {
		switch {
		case b == '"', b == '\\':
			quoted.Write([]byte{'\\', b})
		case b < ' ', b > '~':
			fmt.Fprintf(&quoted, `\%03o`, b)
		default:
			quoted.WriteByte(b)
		}
	}
	if quoted.Len() == len(name) {
		return name
	}
	return `"` + quoted.String() + `"`
}
