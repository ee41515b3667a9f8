package requests

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"clawrun/profiles"
)

// These bound a response that has a schema. The size is that of the decoded content.
const (
	largestResponse = 8 << 20
	deepestResponse = 200
)

var redirects = []int{http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect}

// Declares reports whether a rule says what the response must be.
func (r Request) Declares() bool { return r.declared != nil }

// Check returns an error if a decoded response breaks a rule's declaration. Of the response, the error has only the status's number.
func (r Request) Check(response *http.Response) error {
	status := response.StatusCode
	if r.Methods[0] == http.MethodHead || status == http.StatusNoContent || status == http.StatusNotModified {
		return nil
	}
	if slices.Contains(redirects, status) { // Its body is for browsers, and the request that follows it is judged by itself.
		response.Body, response.ContentLength, response.TransferEncoding = body{http.NoBody, response.Body}, 0, nil
		response.Header.Del("Content-Encoding")
		response.Header.Set("Content-Length", "0")
		return nil
	}
	content := sync.OnceValues(func() ([]byte, error) { return readJSON(response) })
	for _, rule := range r.declared {
		if response.ContentLength == 0 && status >= http.StatusOK && (status >= http.StatusBadRequest || rule.Schema == "") {
			continue
		}
		if err := keepsTo(rule, response, content); err != nil {
			return fmt.Errorf("withheld the response to %v (status %d), since %w; the server did get the request, and only the user can change %s", r, status, err, describe(rule))
		}
	}
	return nil
}

// failedAt finds the innermost part of the schema in the validator's message. The rest of that quotes the response.
var failedAt = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:validating (\S+): )+`) })

func keepsTo(rule profiles.Rule, response *http.Response, content func() ([]byte, error)) error {
	switch {
	case response.StatusCode == http.StatusSwitchingProtocols:
		return errors.New("it switches to another protocol")
	case rule.ResponseType != "" && !hasType(response.Header.Values("Content-Type"), rule.ResponseType):
		return errors.New("its content type is not " + rule.ResponseType)
	case rule.Schema == "":
		return nil
	}
	schema, err := compiled(rule)
	if err != nil {
		return err
	}
	text, err := content()
	if err != nil {
		return err
	}
	var value any
	if json.Unmarshal(text, &value) != nil {
		return errors.New("it has a number that is too large to check")
	}
	if err = schema.Validate(value); err == nil {
		return nil
	} else if found := failedAt().FindStringSubmatch(err.Error()); found != nil && strings.HasPrefix(found[1], "/") {
		return fmt.Errorf("it does not fit %s of the schema %s", found[1], rule.ResponseSchema)
	}
	return errors.New("it does not fit the schema " + rule.ResponseSchema)
}

func hasType(headers []string, wanted string) bool {
	return len(headers) > 0 && !slices.ContainsFunc(headers, func(header string) bool {
		kind, _, _ := mime.ParseMediaType(header)
		prefix, wild := strings.CutSuffix(wanted, "*")
		return kind != wanted && (!wild || !strings.HasPrefix(kind, prefix))
	})
}

// readJSON returns a response's content if it is JSON with only one reading, and leaves it there to be read again.
func readJSON(response *http.Response) ([]byte, error) {
	if encoding := response.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, errors.New("it is compressed in a way that clawrun cannot read")
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, largestResponse+1))
	if err != nil {
		return nil, errors.New("it broke off, or could not be decoded")
	} else if len(text) > largestResponse {
		return nil, fmt.Errorf("it is over %d MiB, the most that clawrun checks against a schema (ask for a smaller page)", largestResponse>>20)
	}
	response.Body = body{bytes.NewReader(text), response.Body}
	if text = bytes.TrimPrefix(text, []byte("\ufeff")); !utf8.Valid(text) || !json.Valid(text) {
		return nil, errors.New("it is not JSON")
	}
	tokens := json.NewDecoder(bytes.NewReader(text))
	tokens.UseNumber()
	return text, checkValue(tokens, 0)
}

// checkValue reads one value of valid JSON. It refuses a repeated key, since only its last value would be validated.
func checkValue(tokens *json.Decoder, depth int) error {
	opening, _ := tokens.Token()
	if _, nests := opening.(json.Delim); !nests {
		return nil
	} else if depth == deepestResponse {
		return fmt.Errorf("it is nested over %d levels deep, the most that clawrun checks against a schema", deepestResponse)
	}
	for keys := map[json.Token]bool{}; tokens.More(); {
		if opening == json.Delim('{') {
			key, _ := tokens.Token()
			if keys[key] {
				return errors.New("it has the same key twice in one object")
			}
			keys[key] = true
		}
		if err := checkValue(tokens, depth+1); err != nil {
			return err
		}
	}
	_, _ = tokens.Token() // This is the closing bracket.
	return nil
}
