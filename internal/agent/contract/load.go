package contract

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/policy/secret"
)

const (
	largestFile = 1 << 20
	form        = `write each check as [[check]], with the strings quote and command, and optionally a timeout such as "90s"`
)

type file struct {
	Check []struct {
		Quote   string  `toml:"quote"`
		Command string  `toml:"command"`
		Timeout *string `toml:"timeout"`
	} `toml:"check"`
}

// Load reads a contract's file. A fault in it is a *api.Failure of the kind Misused. If its only faults are quotes, that is also ErrNotQuoted.
func Load(path, task string) (Contract, error) {
	text, err := read(path)
	if err != nil {
		return Contract{}, faulty("cannot read the contract (%v); name a TOML file of checks", err)
	}
	var written file
	if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(&written); err != nil {
		return Contract{}, faulty("%s%s; %s", path, explain(err), form)
	}
	if count := len(written.Check); count == 0 {
		return Contract{}, faulty("%s has no checks; %s", path, form)
	} else if count > mostChecks {
		return Contract{}, faulty("%s has %d checks; a contract can have at most %d, so join some or leave them out", path, count, mostChecks)
	}
	contract := Contract{Task: task}
	var misquoted error
	for i, entry := range written.Check {
		check := Check{Quote: oneLine(entry.Quote), Command: strings.ReplaceAll(entry.Command, "\r\n", "\n")}
		if err := check.fault(task); errors.Is(err, ErrNotQuoted) {
			misquoted = cmp.Or(misquoted, error(notQuoted{faulty("%s: check %d %v, %q; copy it from the task", path, i+1, err, display.Clip(check.Quote, 200))}))
		} else if err != nil {
			return Contract{}, faulty("%s: check %d %v; %s", path, i+1, err, form)
		}
		if entry.Timeout != nil {
			if check.Timeout, err = time.ParseDuration(*entry.Timeout); err != nil || check.Timeout <= 0 {
				return Contract{}, faulty(`%s: check %d has the timeout %q; write a length of time like "90s" or "5m"`, path, i+1, display.Clip(*entry.Timeout, 40))
			}
		}
		contract.Checks = append(contract.Checks, check)
	}
	if misquoted != nil {
		return Contract{}, misquoted
	}
	return contract, nil
}

type notQuoted struct{ error }

func (e notQuoted) Unwrap() []error { return []error{e.error, ErrNotQuoted} }

func faulty(format string, args ...any) error {
	return api.Fail(api.Misused, "%s", display.Harmless(secret.Mask(fmt.Sprintf(format, args...))))
}

func read(path string) ([]byte, error) {
	opened, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = opened.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(opened, unicode.BOMOverride(transform.Nop)), largestFile+1))
	if len(text) > largestFile {
		return nil, fmt.Errorf("%s is over 1 MiB", path)
	}
	return text, err
}

// explain returns the decoder's error as it follows the file's name.
func explain(cause error) string {
	if unknown, is := errors.AsType[*toml.StrictMissingError](cause); is {
		line, _ := unknown.Errors[0].Position()
		return fmt.Sprintf(":%d: there is no key %s", line, display.Clip(strings.Join(unknown.Errors[0].Key(), "."), 80))
	}
	message := display.Clip(strings.TrimPrefix(cause.Error(), "toml: "), 200)
	// go-toml does not export its error for a value of the wrong type, so only the text can tell.
	if strings.Contains(message, "cannot decode") || strings.Contains(message, "cannot store") {
		message = "this is the wrong type of value"
	}
	if located, is := errors.AsType[*toml.DecodeError](cause); is {
		line, _ := located.Position()
		return fmt.Sprintf(":%d: %s", line, message)
	}
	return ": " + message
}
