package server

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"clawrun/internal/config/statedir"
	"clawrun/internal/policy/secret"
)

const rotateAt = 1 << 20

// unsolicited starts the line in which net/http quotes what a server sent after a response. That may hold a key of any shape.
const unsolicited = "Unsolicited response received"

// newLogger writes a line of key=value pairs for each record, with credentials masked.
func newLogger(out io.Writer) *slog.Logger {
	// Quoting would hide a credential's shape, so each value is masked before that.
	mask := func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.MessageKey && strings.HasPrefix(attr.Value.String(), unsolicited) {
			return slog.String(attr.Key, unsolicited)
		}
		if kind := attr.Value.Kind(); attr.Key != slog.LevelKey && (kind == slog.KindString || kind == slog.KindAny) {
			attr.Value = slog.StringValue(secret.Mask(attr.Value.String()))
		}
		return attr
	}
	return slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{ReplaceAttr: mask})).With("pid", os.Getpid())
}

// rotatingLog writes to the log through a descriptor that keeps its number. In the daemon
// that is stderr, so that containerd's errors and a crash's trace follow each rotation.
// It needs no lock, since slog's handler serialises the writes.
type rotatingLog struct {
	file *os.File
	home statedir.Dir
}

func (l rotatingLog) Write(record []byte) (int, error) {
	if info, err := l.file.Stat(); err == nil && info.Size() >= rotateAt {
		if err := l.rotate(info); err != nil {
			fmt.Fprintf(l.file, "level=WARN msg=\"the log was not rotated\" error=%q\n", err)
		}
	}
	return l.file.Write(record)
}

func (l rotatingLog) rotate(full os.FileInfo) error {
	// Another daemon, which was leaving as this one started, may have rotated it already.
	if named, err := os.Stat(l.home.Log()); err == nil && os.SameFile(named, full) {
		if err := os.Rename(l.home.Log(), l.home.OlderLog()); err != nil {
			return err
		}
	}
	next, err := os.OpenFile(l.home.Log(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(unix.Dup3(int(next.Fd()), int(l.file.Fd()), 0), next.Close())
}
