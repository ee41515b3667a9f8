package secret

import (
	"strings"
	"testing"
)

func TestColumnsThatHoldSecrets(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "password passwordHash password_digest api_key APIKey key refreshToken client_secret card_number credit_card ssn SSN cvv hash session_id otp 密码",
		false: "id email name keyword monkey author discard hashtag shipping passenger token_expires_at company_id",
	} {
		for name := range strings.FieldsSeq(names) {
			if InColumn(name) != want {
				t.Errorf("%s: want %t", name, want)
			}
		}
	}
}

func TestMaskValue(t *testing.T) {
	for text, want := range map[string]string{
		`{"name": "Ann", "password": "a \"b\" c", "age": 3}`: `{"name": "Ann", "password": "[redacted]", "age": 3}`,
		`{"a": {"card": {"n": [1, "}"]}, "b": 2}}`:           `{"a": {"card": "[redacted]", "b": 2}}`,
		`{"pin": 1234}`:                 `{"pin": "[redacted]"}`,
		`{"token": "cut sho`:            `{"token": "[redacted]"`,
		`"ssn"=>"12", "a"=>"b"`:         `"ssn"=>"[redacted]", "a"=>"b"`,
		`{"body": "{\"hash\": \"x\"}"}`: `{"body": "{\"hash\": "[redacted]"`,
		"paid with 4111 1111 1111 1111": "paid with [redacted]",
		"order 4111111111111112":        "order 4111111111111112",
		"$2b$12$abcdefghijklmnopqrstuv": "[redacted]",
		"postgres://app:hunter2@db/app": "postgres://[redacted]@db/app",
		"2026-01-02 03:04:05":           "2026-01-02 03:04:05",
	} {
		if got := MaskValue(text); got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestMaskSQL(t *testing.T) {
	for sql, want := range map[string]string{
		"    api_key text DEFAULT 'it''s'::text,\n    role text DEFAULT 'guest'::text\n": "    api_key text DEFAULT '[redacted]'::text,\n    role text DEFAULT 'guest'::text\n",
		"ALTER TABLE tokens ALTER id SET DEFAULT nextval('tokens_id_seq'::regclass);":    "ALTER TABLE tokens ALTER id SET DEFAULT nextval('tokens_id_seq'::regclass);",
		`ALTER DATABASE shop SET "app.jwt_secret" TO 'x';`:                               `ALTER DATABASE shop SET "app.jwt_secret" TO '[redacted]';`,
		"SELECT dblink('host=db password=hunter2 user=app')":                             "SELECT dblink('host=db password=[redacted] user=app')",
	} {
		if got := MaskSQL(sql); got != want {
			t.Errorf("%s: got %s", sql, got)
		}
	}
}
