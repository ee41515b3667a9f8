package reviewer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"clawrun/profiles"
)

const largestAnswer = 1 << 20

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// Ask puts one question to the profile's model, and returns the text of its answer. An error quotes neither the URL nor the answer.
func Ask(ctx context.Context, rules profiles.Policy, key, system, question string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, rules.ReviewerTimeout.Length)
	defer cancel()
	body, _ := json.Marshal(struct {
		Model    string    `json:"model"`
		Messages []message `json:"messages"`
	}{rules.ReviewerModel, []message{{"system", system}, {"user", question}}})
	status, text, err := post(ctx, rules.ReviewerURL, key, body)
	var answer struct{ Choices []struct{ Message message } }
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "", fmt.Errorf("no answer in %v", rules.ReviewerTimeout.Length)
	case err != nil:
		return "", err
	case len(text) > largestAnswer:
		return "", errors.New("no verdict in its answer, which is over 1 MiB")
	case status != http.StatusOK || json.Unmarshal(text, &answer) != nil || len(answer.Choices) == 0:
		return "", fmt.Errorf("no verdict in its answer, of status %d", status)
	}
	return answer.Choices[0].Message.Content, nil
}

// post unwraps the errors that name the URL, since it may hold a key.
func post(ctx context.Context, endpoint, key string, body []byte) (status int, text []byte, _ error) {
	const ending = "/chat/completions"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(strings.TrimSuffix(endpoint, "/"), ending)+ending, bytes.NewReader(body))
	if err != nil {
		return 0, nil, errors.Unwrap(err)
	}
	if request.Header.Set("Content-Type", "application/json"); key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, errors.Unwrap(err)
	}
	defer func() { _ = response.Body.Close() }()
	text, err = io.ReadAll(io.LimitReader(response.Body, largestAnswer+1))
	return response.StatusCode, text, err
}
