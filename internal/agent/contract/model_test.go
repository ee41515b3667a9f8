package contract

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"clawrun/internal/api"
)

var token = "ghp_" + strings.Repeat("a1B2", 9)

// serve returns a model that answers each question with what answer returns.
func serve(t *testing.T, answer func(question string) string) (model Model) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked struct{ Messages []struct{ Content string } }
		if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
			t.Error(err)
			return
		}
		content, _ := json.Marshal(answer(asked.Messages[1].Content))
		fmt.Fprintf(w, `{"choices": [{"message": {"content": %s}}]}`, content)
	}))
	t.Cleanup(server.Close)
	model.Policy.ReviewerURL, model.Policy.ReviewerTimeout.Length = server.URL, time.Minute
	return model
}

func TestWriteKeepsOnlySoundChecks(t *testing.T) {
	list := `[{"quote": "invented", "command": "false"}, {"quote": "total", "command": "test 0"}, {"quote": "total"}`
	for i := range 20 {
		list += fmt.Sprintf(`, {"quote": "and write", "command": "test %d"}`, i)
	}
	dropped := []string{
		"check 1 has a quote that is not in the task word for word", "check 3 has no command",
		"check 4 repeats an earlier command", "check 16 and those after it are too many",
	}
	for _, form := range []string{`{"checks": %s]}`, "%s]", "Here:\n```json\n{\"checks\": %s]}\n```\nGood luck.", "```\r\n%s]\r\n```\r\n"} {
		got, err := serve(t, func(string) string { return fmt.Sprintf(form, list) }).Write(t.Context(), task)
		if err != nil || len(got.Checks) != 12 || got.Checks[11].Command != "test 11" || !slices.Equal(got.Dropped, dropped) {
			t.Errorf("%q: got %+v, %v", form, got, err)
		}
	}
}

func TestWriteExplainsABadAnswerBriefly(t *testing.T) {
	for want, answer := range map[string]string{
		"over 1 MiB":             strings.Repeat("x", 2<<20),
		"not a contract in JSON": `{"checks": [` + strings.Repeat("\x1b[2J", 10_000),
		"its list is empty":      `{"checks": []}`,
		"check 1 has no quote":   "[" + strings.Repeat("{},", 100_000) + "{}]",
	} {
		_, err := serve(t, func(string) string { return answer }).Write(t.Context(), task)
		if err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 400 || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("got %.500v, want %q", err, want)
		}
	}
	slow := serve(t, func(string) string { <-t.Context().Done(); return "" })
	slow.Policy.ReviewerTimeout.Length = 5 * time.Millisecond
	if _, err := slow.Write(t.Context(), task); err == nil || !strings.Contains(err.Error(), "no answer in 30ms") {
		t.Errorf("got %v from a slow model", err)
	}
}

func TestOnlyAClearVerdictDismissesACheck(t *testing.T) {
	const wrong = `{"verdict": "check_is_wrong", "reason": "It wants 41."}`
	for answer, want := range map[string]api.CheckStatus{
		wrong:                         api.CheckDismissed,
		"```json\n" + wrong + "\n```": api.CheckDismissed,
		"I doubt that " + wrong:       api.CheckFailed,
		"```\n" + wrong + "\n```\nOr:\n```\n{}\n```": api.CheckFailed,
		`{"verdict": "work_is_wrong"}`:               api.CheckFailed,
		`{"verdict": "maybe check_is_wrong"}`:        api.CheckFailed,
		"":                                           api.CheckFailed,
	} {
		model := serve(t, func(question string) string {
			if strings.Contains(question, token) || !strings.Contains(question, `"dispute":"the request gives no 41`) || !strings.Contains(question, "grep 41") {
				t.Errorf("the model was asked %s", question)
			}
			return answer
		})
		results := []api.CheckResult{{Status: api.CheckPassed}, {Status: api.CheckFailed, Command: "grep 41 sum.txt", Output: token}}
		err := model.Review(t.Context(), Contract{Task: "use " + token}, results, "Done.\r\nDISPUTE 1: no\r\nDISPUTE 2: the request gives no 41, "+token+"\r\n")
		if err != nil || results[0].Status != api.CheckPassed || results[1].Status != want {
			t.Errorf("%q: got %+v, %v", answer, results, err)
		}
	}
}

func TestAFailedReviewChangesNothing(t *testing.T) {
	model := serve(t, func(question string) string {
		if strings.Contains(question, "second") {
			return strings.Repeat("x", 2<<20)
		}
		return `{"verdict": "check_is_wrong"}`
	})
	results := []api.CheckResult{{Status: api.CheckFailed}, {Status: api.CheckFailed, Command: "second"}}
	before := slices.Clone(results)
	if err := model.Review(t.Context(), Contract{}, results, ""); err == nil || !slices.Equal(results, before) {
		t.Errorf("got %+v, %v", results, err)
	}
}
