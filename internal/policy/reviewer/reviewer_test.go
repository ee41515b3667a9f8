package reviewer

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"clawrun/profiles"
)

func serve(t *testing.T, handle http.HandlerFunc) profiles.Policy {
	t.Helper()
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	rules := profiles.Policy{ReviewerURL: server.URL + "/v1/", ReviewerModel: "small"}
	rules.ReviewerTimeout.Length = time.Minute
	return rules
}

func TestOnlyTheOneWordApproves(t *testing.T) {
	for answer, want := range map[string]bool{"APPROVE": true, "**Approve.**\n": true, "ASK": false, "do not APPROVE": false, "": false} {
		rules := serve(t, func(w http.ResponseWriter, r *http.Request) {
			var asked struct{ Messages []message }
			err := json.NewDecoder(r.Body).Decode(&asked)
			if err != nil || len(asked.Messages) != 2 || asked.Messages[1].Content != `{"command":"rm a","user_messages":"drop \"a\""}` ||
				r.URL.Path != "/v1/chat/completions" || r.Header.Get("Authorization") != "Bearer key" {
				t.Errorf("%s got %v: %v", r.URL, asked, err)
			}
			_, _ = fmt.Fprintf(w, `{"choices": [{"message": {"content": %q}}]}`, answer)
		})
		if got, err := Approves(t.Context(), rules, "key", `drop "a"`, "rm a"); got != want || err != nil {
			t.Errorf("%q approves: %t, %v", answer, got, err)
		}
	}
}

func TestABadAnswerIsAnError(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
	}{{200, "APPROVE"}, {200, `{"choices": []}`}, {500, `{"choices": [{"message": {"content": "APPROVE"}}]}`}, {307, ""}} {
		rules := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/elsewhere" {
				t.Error("a redirect was followed")
			}
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		if got, err := Approves(t.Context(), rules, "", "", ""); got || err == nil {
			t.Errorf("%v approves: %t, %v", c, got, err)
		}
	}
}

func TestSilenceTimesOut(t *testing.T) {
	rules := serve(t, func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	rules.ReviewerTimeout.Length = 10 * time.Millisecond
	if got, err := Approves(t.Context(), rules, "", "", ""); got || err == nil || !strings.Contains(err.Error(), "no answer in 10ms") {
		t.Errorf("got %t, %v", got, err)
	}
}
