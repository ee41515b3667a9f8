package requests

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"clawrun/profiles"
)

func TestResponses(t *testing.T) {
	const kind, good = "application/json", `{"id": 1}`
	rules := []profiles.Rule{{Host: "a.test"}, {
		Host: "a.test", Paths: []string{"/a"}, ResponseType: kind, ResponseSchema: "s.json", Source: "p.toml:3",
		Schema: `{"required": ["id"], "properties": {"id": {"type": "integer"}}, "additionalProperties": false}`,
	}}
	judged, err := Judge(rules, api, httptest.NewRequest(http.MethodGet, "/a", nil))
	if err != nil {
		t.Fatal(err)
	}
	largest := good + strings.Repeat(" ", largestResponse-len(good))
	for i, c := range []struct {
		status                   int
		kind, body, got, refusal string
	}{
		{200, "Application/JSON; charset=utf-8", good, good, ""}, {200, kind, largest, largest, ""}, {204, "", "", "", ""}, {304, "", "", "", ""}, {404, "", "", "", ""},
		{302, "text/html", "EVIL", "", ""}, {200, kind, largest + " ", "", "over 8 MiB"}, {200, "text/EVIL", good, "", "content type"}, {200, "", good, "", "content type"},
		{500, "text/html", "EVIL", "", "status 500"}, {101, kind, "", "", "another protocol"}, {200, kind, "", "", "not JSON"}, {200, kind, good + "EVIL", "", "not JSON"},
		{200, kind, `{"id": "validating /EVIL: "}`, "", "/properties/id of the schema"}, {200, kind, `{"id": 1, "EVIL": 2}`, "", "the schema"},
		{200, kind, `{"id": "EVIL", "id": 1}`, "", "same key twice"}, {200, kind, strings.Repeat("[", 201) + strings.Repeat("]", 201), "", "levels deep"},
	} {
		response := &http.Response{StatusCode: c.status, Header: http.Header{"Content-Type": {c.kind}}, Body: io.NopCloser(strings.NewReader(c.body)), ContentLength: int64(len(c.body))}
		if err := judged.Check(response); err == nil {
			if got, _ := io.ReadAll(response.Body); c.refusal != "" || string(got) != c.got {
				t.Errorf("case %d passes with %.40q", i, got)
			}
		} else if text := err.Error(); c.refusal == "" || !strings.Contains(text, c.refusal) || !strings.Contains(text, "p.toml:3") || strings.Contains(strings.ToUpper(text), "EVIL") {
			t.Errorf("case %d: %v", i, err)
		}
	}
	upgrade := httptest.NewRequest(http.MethodGet, "/a", nil)
	upgrade.Header.Set("Upgrade", "websocket")
	if _, err := Judge(rules, api, upgrade); err == nil {
		t.Error("an upgrade passes, although its response is declared")
	}
}

func TestSchemasThatCannotBeUsed(t *testing.T) {
	for schema, want := range map[string]string{
		`{"$schema": "http://json-schema.org/draft-07/schema", "items": {"$ref": "#"}}`:        "",
		`{"$id": "https://a.test/s", "$ref": "#/$defs/a~1b", "$defs": {"a/b": {}}}`:            "",
		`{"$ref": "https://a.test/s.json"}`:                                                    "only pointers within the file",
		`{"$ref": "#/$defs/a"}`:                                                                "leads to nothing",
		`{"$ref": "#"}`:                                                                        "leads back to itself",
		`{"items": {"$ref": "#/$defs/a"}, "$defs": {"a": {"anyOf": [{"$ref": "#/$defs/a"}]}}}`: "leads back to itself",
		`{"items": {"$id": "https://a.test/s", "$ref": "#"}}`:                                  "remove the $id",
		`{"$schema": "http://json-schema.org/draft-04/schema#"}`:                               "use draft-07",
		`{"required": "id"}`:                                                                   "not a JSON Schema", `null`: "not a JSON Schema", `{"pattern": "("}`: "not a valid JSON Schema",
	} {
		err := CheckSchemas([]profiles.Rule{{ResponseSchema: "s.json", Schema: schema}})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", schema, err, want)
		}
	}
}
