package launch

import "clawrun/internal/format/json5"

// settingsEdits makes a series of edits to a document, and stops at the first error. Values are JSON text.
type settingsEdits struct {
	*json5.Document
	err error
}

func (e *settingsEdits) set(value string, path ...string) {
	if e.err == nil {
		e.err = e.Set(path, value)
	}
}

func (e *settingsEdits) add(value string, path ...string) {
	if e.err == nil {
		e.err = e.Append(path, value)
	}
}

func itemsOf(n *json5.Node) []json5.Item {
	if n == nil {
		return nil
	}
	return n.Items
}
