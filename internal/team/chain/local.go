package chain

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"

	"clawrun/internal/base/display"
	"clawrun/internal/base/safefs"
)

// local is the directory of what this machine has signed and seen.
type local string

// state is the file whose replacement commits an Append.
type state struct {
	Version int    `json:"version"`
	Key     string `json:"key"`
	Nonce   string `json:"nonce"`
	Head    string `json:"head,omitempty"`
	Cursor  []byte `json:"cursor,omitempty"`
}

// own is the directory of this machine's chain. Without it, the machine starts again as a new device.
func (l local) own() string { return filepath.Join(string(l), "chain") }

func (l local) stateFile() string { return filepath.Join(l.own(), "state.json") }

func (l local) segmentFile(first uint64) string {
	return filepath.Join(l.own(), records, digits(first))
}

// seen is the directory of the heads that this machine knows to have been in a bucket. Each is named DEVICE.HOW.
func (l local) seen(address string) string {
	if parsed, err := url.Parse(address); err == nil {
		address = parsed.Scheme + "://" + parsed.Host + path.Clean("/"+parsed.Path)
	}
	return filepath.Join(string(l), "seen", digest([]byte(address))[:16])
}

// These are the ways in which a head comes to be remembered.
const (
	wasSent      = "sent"
	wasWitnessed = "witnessed"
	wasChecked   = "checked"
)

// recall returns the zero head if none is remembered.
func (l local) recall(address, device, how string) (signed, error) {
	name := filepath.Join(l.seen(address), device+"."+how)
	object, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return signed{}, nil
	} else if err != nil {
		return signed{}, err
	}
	head, err := parseHead(object, device)
	if err != nil {
		return signed{}, fmt.Errorf("%s is damaged; remove it", display.Word(name))
	}
	return head, nil
}

func (l local) remember(address, how string, head signed) error {
	return write(filepath.Join(l.seen(address), head.Device+"."+how), head.raw)
}

func (l local) save(s state) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return write(l.stateFile(), text)
}

// startAgain is the remedy for a chain that cannot be continued.
func (l local) startAgain() string {
	return fmt.Sprintf("move %s away, and the next sync sends this machine's history as a new device", display.Word(l.own()))
}

func write(name string, data []byte) error {
	if err := makeDir(filepath.Dir(name)); err != nil {
		return err
	}
	return safefs.WriteDurably(name, data)
}

// makeDir makes a directory and its parents so that they survive a power cut.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if err := makeDir(filepath.Dir(dir)); err != nil {
		return err
	} else if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return safefs.SyncDir(filepath.Dir(dir))
}
