package verbs

import (
	"bytes"
	"encoding/json"
	"io"

	"clawrun/internal/api"
)

// jsonList prints an operation as printJSON would, with changes that are still to arrive.
type jsonList struct {
	out   io.Writer
	tail  []byte // This follows the last change.
	count int
}

func encodeJSON(value any, prefix string) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent(prefix, "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return text.Bytes(), err
}

func beginJSONList(out io.Writer, op api.Operation) (*jsonList, error) {
	op.Changes = []api.Change{}
	text, err := encodeJSON(op, "")
	if err != nil {
		return nil, err
	}
	// A string holds no raw newline, so only the operation's own key can match.
	const opening = "\n  \"changes\": ["
	head, tail, _ := bytes.Cut(text, []byte(opening))
	_, err = io.WriteString(out, string(head)+opening)
	return &jsonList{out: out, tail: tail}, err
}

func (l *jsonList) add(changes []api.Change) error {
	for _, change := range changes {
		const indent = "    "
		text, err := encodeJSON(change, indent)
		separator := ",\n"
		if l.count++; l.count == 1 {
			separator = "\n"
		}
		if err == nil {
			_, err = io.WriteString(l.out, separator+indent+string(bytes.TrimSpace(text)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *jsonList) end() error {
	closing := string(l.tail)
	if l.count > 0 {
		closing = "\n  " + closing
	}
	_, err := io.WriteString(l.out, closing)
	return err
}
