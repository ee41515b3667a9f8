package deadrun

import (
	"math/rand/v2"
	"strings"
	"testing"
)

const (
	codexStart = `{"type":"thread.started","thread_id":"1"}` + "\n" + `{"type":"turn.started"}` + "\n"
	codexReply = `{"type":"item.completed","item":{"type":"agent_message","text":"Done."}}` + "\n"
	codexEnd   = `{"type":"turn.completed"}` + "\n"
)

// replies have the same outcome whether the agent exits 0 or 1.
var replies = map[Outcome][]string{
	Empty: {
		"", " \r\n\t", "\ufeff", "\x1b[0m\x1b[?25h\x1b]0;title\a\n", "\u200b\x00",
		`{"type":"result","subtype":"success","is_error":false,"result":""}`,
		`[{"type":"system","subtype":"init"},{"type":"result","subtype":"success","result":" "}]`,
		codexStart + codexEnd, `{"runId":"1","status":"ok","result":{"payloads":[]}}`,
	},
	Fallback: {
		"No response requested.", "(no content)\r\n", "\ufeffExecution error", "No reply from agent.", "API Error: Connection error.",
		"⚠️ Agent couldn’t generate a response. Please try again.",
		`{"type":"result","subtype":"error_during_execution","is_error":true}`,
		"[plugins] loaded\n{\n \"payloads\": [{\"text\": \"⚠️ Agent couldn't generate a response.\", \"isError\": true}],\n \"meta\": {\"durationMs\": 5}\n}\n",
	},
	Timeout: {
		"Request timed out", "LLM request timed out.", "API Error: Request timed out.", "请求超时，请稍后重试。",
		"Request timed out before a response was generated. Please try again.", `{"runId":"1","status":"timeout"}`,
	},
	Overloaded: {
		`API Error: 529 {"type":"error","error":{"type":"overloaded_error"}}`, "API Error: 503 upstream", "API Error: Request rejected (429) · no", "429 Too Many Requests",
		"The AI service is temporarily overloaded. Please try again in a moment.", "⚠️ API rate limit reached. Please try again later.",
		`{"type":"result","subtype":"success","is_error":true,"result":"API Error: Repeated 529 Overloaded errors"}`,
		codexStart + codexReply + `{"type":"turn.failed","error":{"message":"exceeded retry limit, last status: 429"}}`,
	},
	Refused: {
		"I can't help with that.", "I’m sorry, but I cannot assist with this request.", "I must decline.", "抱歉，我无法协助完成这个请求。",
		"API Error: Claude Code is unable to respond to this request, which appears to violate our Usage Policy",
		`{"type":"result","subtype":"success","result":"","stop_reason":"refusal"}`,
	},
	Failed: {
		"Invalid API key · Please run /login", "Credit balance is too low", "API Error: 404 no such model", "LLM request unauthorized.",
		"Failed to authenticate. API Error: 401 no", "There's an issue with the selected model (x). It may not exist or you may not have access to it.",
		`API Error: 429 {"code":"insufficient_quota"}`, `{"type":"result","subtype":"error_max_turns"}`,
		codexStart + `{"type":"turn.failed","error":{"message":"unexpected status 401"}}`,
	},
}

func TestReplies(t *testing.T) {
	for want, texts := range replies {
		for _, text := range texts {
			for code := range 2 {
				if got, evidence := Classify(End{Reply: text, Code: code}); got != want || evidence == "" {
					t.Errorf("%q, exit %d: %s (%q), want %s", text, code, got, evidence, want)
				}
			}
		}
	}
}

func TestAnswersThatMentionTrouble(t *testing.T) {
	for _, text := range []string{
		"ok", "0", "{}", "[]", `{"result":""}`, "I raised the timeout, since the request timed out.", "The server was overloaded (529), so I added a retry.",
		"Rate limit exceeded errors are now retried.", "Request timed out errors came from the proxy.", "429 tests pass.", "No content was changed.",
		"Execution error handling is fixed.", "API errors are now logged.", "I can't help noticing a typo, which I fixed.", "I cannot reproduce the bug.", "已修复请求超时的问题。",
		"It prints:\n```\n{\"type\":\"error\",\"message\":\"overloaded\"}\n```", "It now retries on:\n{\"type\":\"error\",\"error\":{\"message\":\"Overloaded\"}}",
		`{"type":"result","subtype":"success","result":"Fixed the 503 timeout."}`,
		codexStart + `{"type":"error","message":"Reconnecting... 1/5 (status 503)"}` + "\n" + codexReply + codexEnd,
		`{"payloads":[{"text":"Done."},{"text":"Exec failed: timed out","isError":true}],"meta":{"durationMs":5}}`,
	} {
		if got, evidence := Classify(End{Reply: text, Errors: "error: 529 overloaded, retrying"}); got != Finished {
			t.Errorf("%q: %s (%s)", text, got, evidence)
		}
	}
}

func TestStatusesAndErrors(t *testing.T) {
	for end, want := range map[End]Outcome{
		{Reply: "Working", TimedOut: true}:                               Timeout,
		{Reply: "Working", Code: 124}:                                    Timeout,
		{Code: 127}:                                                      Failed,
		{Code: 130}:                                                      Failed,
		{Reply: "Two tests still time out.", Code: 1}:                    Failed,
		{Reply: "Working\nAPI Error: 529 Overloaded", Code: 1}:           Overloaded,
		{Reply: "Working", Errors: "ERROR: last status: 503\n", Code: 1}: Overloaded,
		{Errors: "error: unknown option '--x'", Code: 1}:                 Failed,
		{Errors: "error: status 503\nerror: status 401", Code: 1}:        Failed,
		{Errors: "loaded the billing plugin"}:                            Empty,
		{Errors: "at main.js:429:3", Code: 1}:                            Empty,
	} {
		if got, _ := Classify(end); got != want {
			t.Errorf("%+v: %s, want %s", end, got, want)
		}
	}
}

func TestEvidenceIsOneShortLine(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{"API Error: ", "529 ", "\n", "\x1b[", "\xff", "{", "[", codexStart, `{"runId":"1","status":"error"}`, strings.Repeat("超时 ", 90)}
	for range 500 {
		var text string
		for range random.IntN(6) {
			text += parts[random.IntN(len(parts))]
		}
		if _, evidence := Classify(End{Reply: text, Errors: text, Code: random.IntN(2)}); len(evidence) > 210 || strings.ContainsAny(evidence, "\n\x1b") {
			t.Fatalf("%q: %q", text, evidence)
		}
	}
}
