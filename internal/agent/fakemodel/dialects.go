package fakemodel

import (
	"encoding/json"
	"fmt"
)

// dialects builds the streamed events of one reply for each API, keyed by the end of the API's URL path.
var dialects = map[string]func(turn) []string{
	"/messages": anthropic, "/chat/completions": openAIChat, "/responses": openAIResponses, ":streamGenerateContent": google,
}

func (t turn) inputAsString() []byte {
	quoted, _ := json.Marshal(string(t.Input))
	return quoted
}

func anthropic(t turn) []string {
	block, delta, stop := `{"type":"text","text":""}`, fmt.Sprintf(`{"type":"text_delta","text":%q}`, t.Text), "end_turn"
	if t.Tool != "" {
		block = fmt.Sprintf(`{"type":"tool_use","id":"toolu_%s","name":%q,"input":{}}`, t.id, t.Tool)
		delta, stop = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, t.inputAsString()), "tool_use"
	}
	return []string{
		fmt.Sprintf(`{"type":"message_start","message":{"id":"msg_%s","type":"message","role":"assistant","model":"scripted","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}`, t.id),
		`{"type":"content_block_start","index":0,"content_block":` + block + `}`,
		`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":1}}`,
		`{"type":"message_stop"}`,
	}
}

func openAIChat(t turn) []string {
	delta, stop := fmt.Sprintf(`"content":%q`, t.Text), "stop"
	if t.Tool != "" {
		delta, stop = fmt.Sprintf(`"tool_calls":[{"index":0,"id":%q,"type":"function","function":{"name":%q,"arguments":%s}}]`, t.id, t.Tool, t.inputAsString()), "tool_calls"
	}
	const chunk = `{"id":"chunk","object":"chat.completion.chunk","created":1,"model":"scripted","choices":[{"index":0,`
	return []string{
		chunk + `"delta":{"role":"assistant",` + delta + `}}]}`,
		chunk + `"delta":{},"finish_reason":"` + stop + `"}],"usage":{"prompt_tokens":1,"completion_tokens":1,"total_tokens":2}}`,
		"[DONE]",
	}
}

func openAIResponses(t turn) []string {
	item := fmt.Sprintf(`{"type":"message","role":"assistant","content":[{"type":"output_text","text":%q}]}`, t.Text)
	if t.Tool != "" && t.Input[0] == '"' {
		item = fmt.Sprintf(`{"type":"custom_tool_call","call_id":%q,"name":%q,"input":%s}`, t.id, t.Tool, t.Input)
	} else if t.Tool != "" {
		item = fmt.Sprintf(`{"type":"function_call","call_id":%q,"name":%q,"arguments":%s}`, t.id, t.Tool, t.inputAsString())
	}
	return []string{
		`{"type":"response.created","response":{"id":"response"}}`,
		`{"type":"response.output_item.done","item":` + item + `}`,
		`{"type":"response.completed","response":{"id":"response"}}`,
	}
}

func google(t turn) []string {
	part := fmt.Sprintf(`{"text":%q}`, t.Text)
	if t.Tool != "" {
		part = fmt.Sprintf(`{"functionCall":{"id":%q,"name":%q,"args":%s}}`, t.id, t.Tool, t.Input)
	}
	return []string{`{"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"STOP"}]}`}
}
