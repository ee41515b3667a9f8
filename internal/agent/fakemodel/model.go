// Package fakemodel is a model server that makes a fixed list of tool calls, so that
// a real agent can be driven with no account and no network.
package fakemodel

import (
	"bytes"
	"cmp"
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

// End is the Tool of a call that ends a turn instead. Its input is an Ending, and the calls after it belong to the next turn.
const End = "END"

// Ending is a turn's last reply, which may be empty, or else the HTTP status of a provider's error.
type Ending struct {
	Text   string `json:"text"`
	Status int    `json:"status"`
	// Until repeats the ending until a request holds these words, since an agent asks again by itself. With none it is given once.
	Until string `json:"until"`
}

// Model serves the APIs of Anthropic, OpenAI and Google, with streamed replies.
type Model struct {
	Calls []Call

	mu    sync.Mutex
	heard []byte
	// first is the index of the call after the last ending that is over.
	first int
	// repeated is an ending that is not over. It also answers an agent that asks again with no tools.
	repeated Ending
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
	Ending
	id string
}

var closing = turn{Ending: Ending{Text: "Done."}}

// next picks the next call by the call IDs that are already in the conversation. Agents also ask for titles and the like, with no tools.
func (m *Model) next(body []byte) turn {
	var request struct{ Tools []json.RawMessage }
	m.mu.Lock()
	defer m.mu.Unlock()
	if json.Unmarshal(body, &request) != nil || len(request.Tools) == 0 && !bytes.Contains(body, []byte(`"additional_tools"`)) {
		return turn{Ending: cmp.Or(m.repeated, closing.Ending)}
	}
	m.heard, m.repeated = body, Ending{}
	for i := m.first; i < len(m.Calls); i++ {
		call, id := m.Calls[i], fmt.Sprintf("scripted%03d", i)
		if call.Tool != End {
			if !bytes.Contains(body, []byte(id)) {
				return turn{Call: call, id: id}
			}
			continue
		}
		var ending Ending
		if err := json.Unmarshal(call.Input, &ending); err != nil {
			ending = Ending{Text: "The script's ending is malformed: " + err.Error()}
		}
		isOver := bytes.Contains(body, []byte(ending.Until))
		if isOver {
			m.first = i + 1
		} else {
			m.repeated = ending
		}
		if !isOver || ending.Until == "" {
			return turn{Ending: ending, id: "end" + fmt.Sprint(i)}
		}
	}
	return closing
}

func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // A truncated request gets the final reply.
	for ending, events := range dialects {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, ending) {
			reply := m.next(body)
			if reply.Status != 0 {
				fail(w, reply.Status)
				return
			}
			w.Header().Set("Content-Type", "text/event-stream")
			for _, event := range events(reply) {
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

// fail answers with an error in a form that every provider's client reads.
func fail(w http.ResponseWriter, status int) {
	kind, message := "api_error", http.StatusText(status)
	if status == http.StatusServiceUnavailable || status == 529 {
		kind, message = "overloaded_error", "Overloaded"
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Should-Retry", "false")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"type":"error","error":{"type":%q,"message":%q}}`, kind, message)
}
