package transcript

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"

	"github.com/klauspost/compress/zstd"

	"clawrun/internal/format/sqlite"
)

// Agent names an agent whose transcripts can be read.
type Agent string

// These are the agents whose transcripts can be read.
const (
	OpenClaw Agent = "openclaw"
	Claude   Agent = "claude"
	Codex    Agent = "codex"
)

// ErrUnknown means that a file is in none of the known transcript formats.
var ErrUnknown = errors.New("it is no transcript of OpenClaw, Claude Code or Codex")

const (
	longestLine = 16 << 20
	zstdMagic   = "\x28\xb5\x2f\xfd"
)

// Reader reads one file, whose content tells its format.
type Reader struct {
	Path string
	// Since lets a database pass over the sessions that had ended by then.
	Since time.Time

	// Reading sets the fields below. Damaged counts the lines, rows and pages that were skipped.
	Agent   Agent
	Damaged int
	Err     error

	session, dir string
	time         time.Time
	delegated    bool
}

// Events is an iterator over the events, one session after another.
func (r *Reader) Events(yield func(Event) bool) {
	if r.Err = r.read(yield); r.Err == nil && r.Agent == "" {
		r.Err = ErrUnknown
	}
	if failure, is := errors.AsType[*os.PathError](r.Err); is && failure.Path == r.Path {
		r.Err = failure.Err
	}
}

func (r *Reader) read(yield func(Event) bool) error {
	file, err := os.Open(r.Path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	input := bufio.NewReaderSize(file, 1<<16)
	start, err := input.Peek(len(sqlite.Magic))
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case string(start) == sqlite.Magic:
		return r.readDatabase(yield)
	case bytes.HasPrefix(start, []byte(zstdMagic)):
		plain, err := zstd.NewReader(input, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err != nil {
			return err
		}
		defer plain.Close()
		input = bufio.NewReaderSize(plain, 1<<16)
	}
	r.readLines(input, yield)
	return nil
}

func (r *Reader) readLines(input *bufio.Reader, yield func(Event) bool) {
	for line := []byte{}; ; {
		part, err := input.ReadSlice('\n')
		if len(line) <= longestLine {
			line = append(line, part...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case len(line) > longestLine, err != nil && !errors.Is(err, io.EOF):
			r.Damaged++
		case len(bytes.TrimSpace(line)) > 0 && !r.readLine(line, yield):
			return
		}
		if line = line[:0]; err != nil {
			return
		}
	}
}

// readLine yields the events of one line, and reports whether the caller wants more.
func (r *Reader) readLine(line []byte, yield func(Event) bool) bool {
	var events []Event
	var err error
	if r.Agent == "" {
		line = bytes.TrimPrefix(line, []byte("\uFEFF"))
		r.Agent, err = authorOf(line)
	}
	switch r.Agent {
	case OpenClaw:
		events, err = r.openClaw(line)
	case Claude:
		events, err = r.claude(line)
	case Codex:
		events, err = r.codex(line)
	}
	if err != nil {
		r.Damaged++
		return true
	}
	for _, event := range events {
		if event.Session, event.Dir, event.Time = r.session, r.dir, r.time; !yield(event) {
			return false
		}
	}
	return true
}

// authorOf returns the agent that writes such a line, if only one does.
func authorOf(line []byte) (Agent, error) {
	var entry struct {
		Type, Kind       string
		Payload, Message json.RawMessage
	}
	switch err := json.Unmarshal(line, &entry); {
	case err != nil:
		return "", err
	case entry.Type == "session", entry.Type == "message" && entry.Message != nil, entry.Kind == "header":
		return OpenClaw, nil
	case entry.Type != "" && entry.Payload != nil:
		return Codex, nil
	case (entry.Type == "user" || entry.Type == "assistant") && entry.Message != nil:
		return Claude, nil
	}
	return "", nil
}

// unlessMistyped ignores JSON type errors, since lines of no interest may use the same field names with other types.
func unlessMistyped(err error) error {
	if _, is := errors.AsType[*json.SyntaxError](err); is {
		return err
	}
	return nil
}
