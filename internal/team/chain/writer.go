package chain

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/crypto/ssh"

	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
)

// Writer appends to this machine's chain. Whatever a crash interrupts, nothing is lost, and no two segments get one number.
// It is not safe for concurrent use.
type Writer struct {
	local  local
	lock   *os.File
	signer ssh.Signer
	name   string
	device string
	state  state
	head   signed
	// unsure is set once a commit has failed, since the disk may then hold either state.
	unsure error
}

// OpenWriter locks the local state in dir, and makes the device's ID the first time. name is what people call the device.
func OpenWriter(dir, name string, signer ssh.Signer) (*Writer, error) {
	if err := makeDir(dir); err != nil {
		return nil, err
	}
	lock, err := safefs.Lock(filepath.Join(dir, "chain.lock"), time.Minute)
	if err != nil {
		return nil, fmt.Errorf("cannot lock the chain, which another sync may be using; try again later: %w", err)
	}
	w := &Writer{local: local(dir), lock: lock, signer: signer, name: cut(name, maxName)}
	if err := w.load(); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return w, nil
}

func (w *Writer) load() error {
	key, file := keyText(w.signer.PublicKey()), display.Word(w.local.stateFile())
	text, err := os.ReadFile(w.local.stateFile())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		w.state = state{Version: version, Key: key, Nonce: rand.Text()}
		w.device = deviceID(key, w.state.Nonce)
		return w.local.save(w.state)
	case err != nil:
		return err
	case json.Unmarshal(text, &w.state) != nil || w.state.Version < 1:
		return fmt.Errorf("%s is damaged; %s", file, w.local.startAgain())
	case w.state.Version > version:
		return fmt.Errorf("%s was written by a newer clawrun; upgrade this one", file)
	case w.state.Key != key:
		return fmt.Errorf("this machine's records are signed with another key, %s; set sync.key back to that one, or %s", cut(w.state.Key, 100), w.local.startAgain())
	}
	if w.device = deviceID(key, w.state.Nonce); w.state.Head != "" {
		if w.head, err = parseHead([]byte(w.state.Head), w.device); err != nil {
			return fmt.Errorf("%s is damaged; %s", file, w.local.startAgain())
		}
	}
	return nil
}

// Head returns the head of all that has been appended. It has the device's ID, name and key even before the first record.
func (w *Writer) Head() Head {
	if w.head.Count == 0 {
		return Head{Device: w.device, Name: w.name, Key: w.state.Key}
	}
	return w.head.Head
}

// Cursor returns what came with the last Append.
func (w *Writer) Cursor() []byte { return w.state.Cursor }

// Append signs records into local segments, together with the caller's own note of how far it has read. It needs no network.
// It keeps both or neither: a segment counts only once the state leads to it, and one that a crash left is overwritten or never read.
func (w *Writer) Append(added []Record, cursor []byte) error {
	if w.unsure != nil {
		return w.unsure
	} else if len(added) == 0 && string(cursor) == string(w.state.Cursor) {
		return nil
	}
	head := w.head
	for len(added) > 0 {
		lines, marks, err := fill(added)
		if err != nil {
			return err
		}
		var object []byte
		if head, object, err = seal(w.header(head.Count, head.Hash), lines, marks, w.signer); err != nil {
			return err
		} else if err := write(w.local.segmentFile(head.First), object); err != nil {
			return err
		}
		added = added[len(lines):]
	}
	next := w.state
	next.Head, next.Cursor = string(head.raw), append([]byte(nil), cursor...)
	if w.unsure = w.local.save(next); w.unsure != nil {
		return w.unsure
	}
	w.state, w.head = next, head
	return nil
}

func (w *Writer) header(first uint64, previous string) header {
	return header{
		Version: version, Nonce: w.state.Nonce, Previous: previous,
		Head: Head{Device: w.device, Name: w.name, Key: w.state.Key, First: first, Signed: time.Now().UTC()},
	}
}

// fill encodes as many of the records as fit in one segment.
func fill(added []Record) (lines [][]byte, marks []mark, _ error) {
	total := 0
	for _, record := range added[:min(len(added), maxRecords)] {
		line, err := record.line()
		if err != nil {
			return nil, nil, err
		} else if total += cost(line); total > maxSegmentCost {
			break
		}
		lines, marks = append(lines, line), append(marks, mark{shortHash(line), record.Operation.ID})
	}
	return lines, marks, nil
}

// segment returns the local copy of a segment.
func (w *Writer) segment(first uint64) (segment, []byte, error) {
	name := w.local.segmentFile(first)
	object, err := os.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return segment{}, nil, err
	}
	s, err := parseSegment(object, w.device)
	if err != nil || s.First != first || digest(s.body) != s.Body {
		return segment{}, nil, fmt.Errorf("%s is missing or damaged; %s", display.Word(name), w.local.startAgain())
	}
	return s, object, nil
}

// Close releases the lock.
func (w *Writer) Close() error { return w.lock.Close() }
