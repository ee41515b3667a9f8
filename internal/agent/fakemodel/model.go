// Package fakemodel is a model server that makes a fixed list of tool calls, so that
// a real agent can be driven with no account and no network.
package fakemodel

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

// Call is one use of a tool. Input is a JSON object, or a string for a tool that takes free text.
type Call struct {
	Tool  string          `json:"tool"`
	Input json.RawMessage `json:"input"`
}

// Model serves the APIs of Anthropic, OpenAI and Google, with streamed replies.
type Model struct {
	Calls []Call

	mu    sync.Mutex
	heard []byte
}

// Heard returns the last request that offered tools, which holds the results so far.
func (m *Model) Heard() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return string(m.heard)
}

// turn is a reply: a call with its ID, or else the closing words.
type turn struct {
	Call
	id string
}

const closingWords = "Done."

// next picks the next call by the call IDs that are already in the conversation. Agents also ask for titles and the like, with no tools.
func (m *Model) next(body []byte) turn {
	var request struct{ Tools []json.RawMessage }
	if json.Unmarshal(body, &request) != nil || len(request.Tools) == 0 && !bytes.Contains(body, []byte(`"additional_tools"`)) {
		return turn{}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.heard = body
	for i, call := range m.Calls {
		if id := fmt.Sprintf("scripted%03d", i); !bytes.Contains(body, []byte(id)) {
			return turn{call, id}
		}
	}
	return turn{}
}

func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // A truncated request gets the final reply.
	for ending, events := range dialects {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, ending) {
			w.Header().Set("Content-Type", "text/event-stream")
			for _, event := range events(m.next(body)) {
				var named struct{ Type string }
				if json.Unmarshal([]byte(event), &named) == nil && named.Type != "" {
					fmt.Fprintf(w, "event: %s\n", named.Type)
				}
				fmt.Fprintf(w, "data: %s\n\n", strings.ReplaceAll(event, "\n", " "))
			}
			return
		}
	}
	http.NotFound(w, r)
}
